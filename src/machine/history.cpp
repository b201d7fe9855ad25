#include "machine/history.h"

#include <algorithm>
#include <chrono>
#include <span>

namespace softwarp::machine {
namespace {

constexpr uint64_t kLowHalf = 0xffffffff;
constexpr unsigned kFirstStepBits = 14;  // 16 microseconds.

/// Calls visit(tick, nanoseconds) for each of the last kTicks ticks that the interval touches.
template <class Visit>
void for_each_tick(uint64_t begin, uint64_t end, Visit visit) {
  constexpr uint64_t kTickNs = BusyHistory::kTickNs;
  const uint64_t last = end / kTickNs;
  const uint64_t oldest = last - std::min<uint64_t>(last, BusyHistory::kTicks - 1);
  for (uint64_t tick = std::max(begin / kTickNs, oldest); tick <= last; ++tick) {
    visit(tick, std::min(end, (tick + 1) * kTickNs) - std::max(begin, tick * kTickNs));
  }
}

}  // namespace

uint64_t BusyHistory::stop(uint64_t now) {
  const uint64_t since = since_.exchange(0);
  add(since, now);
  return since;
}

void BusyHistory::add(uint64_t begin, uint64_t end) {
  total_ns_ += end - begin;
  for_each_tick(begin, end, [&](uint64_t tick, uint64_t ns) {
    std::atomic<uint64_t>& cell = ring_[tick % kTicks];
    uint64_t seen = cell;
    const auto sum = [&] { return ns + (seen >> 32 == (tick & kLowHalf) ? seen & kLowHalf : 0); };
    while (!cell.compare_exchange_weak(seen, tick << 32 | std::min(sum(), kTickNs))) {
    }
  });
}

void BusyHistory::read_finished(uint64_t now, Ticks& ticks, uint64_t& total_ns) const {
  total_ns += total_ns_;
  for (uint64_t age = 0; age < kTicks; ++age) {
    const uint64_t tick = now / kTickNs - age;
    const uint64_t cell = ring_[tick % kTicks];
    if (cell >> 32 == (tick & kLowHalf)) ticks[kTicks - 1 - age] += cell & kLowHalf;
  }
}

void BusyHistory::read_running(uint64_t now, Ticks& ticks, uint64_t& total_ns) const {
  const uint64_t since = since_;
  if (since == 0 || since > now) return;
  total_ns += now - since;
  for_each_tick(since, now, [&](uint64_t tick, uint64_t ns) {
    ticks[kTicks - 1 - (now / kTickNs - tick)] += ns;
  });
}

unsigned MemoryHistory::step_bits() const { return kFirstStepBits + doublings_; }

void MemoryHistory::coarsen() {
  uint32_t kept = 0;
  for (Point point : std::span(points_).first(count_)) {
    point.step /= 2;
    if (kept > 0 && points_[kept - 1].step == point.step) {
      point.highest = std::max(point.highest, points_[--kept].highest);
    }
    points_[kept++] = point;
  }
  count_ = kept;
  ++doublings_;
}

void MemoryHistory::add(uint64_t elapsed_ns, uint64_t used) {
  while (count_ == kPoints) coarsen();
  const uint64_t step = elapsed_ns >> step_bits();
  if (count_ == 0 || points_[count_ - 1].step < step) {
    points_[count_] = {step, count_ == 0 ? 0 : points_[count_ - 1].last, 0};
    ++count_;
  }
  Point& point = points_[count_ - 1];
  point.highest = std::max(point.highest, used);
  point.last = used;
}

std::vector<MemoryPoint> MemoryHistory::points() const {
  std::vector<MemoryPoint> result;
  for (const Point& point : std::span(points_).first(count_)) {
    const auto ns = static_cast<double>(point.step << step_bits());
    result.push_back({ns / 1e9, point.highest, point.last});
  }
  return result;
}

}  // namespace softwarp::machine
