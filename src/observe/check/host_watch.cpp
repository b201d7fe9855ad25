#include "observe/check/host_watch.h"

#include <sys/mman.h>

#include <algorithm>
#include <functional>

#include "device/memory/allocation.h"
#include "device/memory/host_pages.h"
#include "device/queues/happens_before.h"

namespace softwarp::observe {
namespace {

using device::Range;

/// With more, the oldest ends early.
constexpr size_t kMaxWatches = 1024;
constexpr int kOpen = PROT_READ | PROT_WRITE;

bool set_protection(Range pages, int protection) {
  return mprotect(device::to_pointer(pages.begin), pages.size(), protection) == 0;
}

}  // namespace

void HostWatch::protect(Range pages, bool of_writers) const {
  for (const Watch& each : watches_) {
    const Range common{std::max(pages.begin, each.pages.begin),
                       std::min(pages.end, each.pages.end)};
    if (each.writes == of_writers && common.begin < common.end)
      set_protection(common, of_writers ? PROT_NONE : PROT_READ);
  }
}

template <class Ends>
void HostWatch::remove(const Ends& ends) {
  const auto ended = std::ranges::stable_partition(watches_, std::not_fn(ends));
  const std::vector<Watch> removed(ended.begin(), ended.end());
  watches_.erase(ended.begin(), ended.end());
  for (const Watch& each : removed) {
    set_protection(each.pages, kOpen);
    protect(each.pages, false);
    protect(each.pages, true);
  }
}

void HostWatch::watch(Range bytes, bool writes, const engine::Operation& work) {
  const Range pages = device::enclosing_pages(bytes);
  const std::scoped_lock lock(mutex_);
  std::erase_if(watches_, [&](const Watch& each) {
    return each.pages.begin == pages.begin && each.pages.end == pages.end &&
           each.writes == writes && work.clock[each.timeline] >= each.time;
  });
  if (watches_.size() >= kMaxWatches)
    remove([oldest = watches_.front().time](const Watch& each) { return each.time == oldest; });
  watches_.push_back({pages, writes, work.timeline, work.time});
  set_protection(pages, writes ? PROT_NONE : PROT_READ);
  if (!writes) protect(pages, true);
}

void HostWatch::synchronize() {
  const std::scoped_lock lock(mutex_);
  if (watches_.empty()) return;
  remove([clock = device::host_clock()](const Watch& each) {
    return clock[each.timeline] >= each.time;
  });
}

void HostWatch::allow(uint64_t address, bool writes, Range block) {
  const std::scoped_lock lock(mutex_);
  const auto holds = [&](const Watch& each) {
    return address - each.pages.begin < each.pages.size();
  };
  const bool opens = writes || std::ranges::none_of(watches_, holds);
  // It fails if Linux has no further mapping to give. Opening the whole block needs none.
  if (!set_protection(device::enclosing_pages({address, address + 1}), opens ? kOpen : PROT_READ))
    set_protection(device::enclosing_pages(block), kOpen);
}

void HostWatch::forget(Range block) {
  const std::scoped_lock lock(mutex_);
  remove([&](const Watch& each) {
    return each.pages.begin < block.end && block.begin < each.pages.end;
  });
}

void HostWatch::open_all() {
  for (const Watch& each : watches_) set_protection(each.pages, kOpen);
}

}  // namespace softwarp::observe
