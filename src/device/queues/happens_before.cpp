#include "device/queues/happens_before.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "device/base/checked_run.h"
#include "device/base/listener.h"
#include "device/base/process_state.h"
#include "engine/shadow/operation.h"

namespace softwarp::device {
namespace {

using engine::Operation;

/// With this many mutually unordered chains of work, a new one counts as following the oldest.
constexpr size_t kMaxTimelines = 256;

struct Order {
  std::mutex mutex;
  uint64_t now = 0;
  engine::VectorClock host;
  std::vector<uint64_t> tails{0};  ///< The time of each timeline's latest operation.

  /// Any timeline whose tail happens before the operation will do, whatever its stream, so a clock
  /// is only as long as the program is concurrent.
  size_t choose_timeline(const engine::VectorClock& clock) {
    size_t best = Operation::kHost;
    for (size_t i = 1; i < tails.size(); ++i) {
      if (clock[i] >= tails[i] && tails[i] > tails[best]) best = i;
    }
    if (best != Operation::kHost) return best;
    if (tails.size() == kMaxTimelines)
      return std::min_element(tails.begin() + 1, tails.end()) - tails.begin();
    tails.push_back(0);
    return tails.size() - 1;
  }
};

// A thread that asks more often, or later, is waiting for the work. One that submits nothing is
// taken for a watchdog, whose timer is slower.
constexpr uint32_t kMaxWithheldQueries = 100;
constexpr std::chrono::milliseconds kDelay{250};
constexpr std::chrono::milliseconds kWatchdogDelay{5000};

thread_local int internal_waits = 0;
thread_local bool has_submitted = false;

}  // namespace

void place(Operation& operation, engine::VectorClock predecessors) {
  has_submitted = true;
  auto& order = global<Order>();
  const std::scoped_lock lock(order.mutex);
  operation.clock = std::move(predecessors);
  operation.clock.join(order.host);
  operation.timeline = static_cast<uint32_t>(order.choose_timeline(operation.clock));
  operation.time = order.tails[operation.timeline] = ++order.now;
  operation.clock.advance(operation.timeline, operation.time);
  operation.clock.advance(Operation::kHost, operation.time);
}

void place_on_host(Operation& access) {
  auto& order = global<Order>();
  const std::scoped_lock lock(order.mutex);
  access.time = ++order.now;
  access.clock = order.host;
  access.clock.advance(Operation::kHost, access.time);
}

uint64_t next_time() {
  auto& order = global<Order>();
  const std::scoped_lock lock(order.mutex);
  return ++order.now;
}

void synchronize_host(const engine::VectorClock& clock) {
  if (!checked_run() || internal_waits != 0) return;
  {
    auto& order = global<Order>();
    const std::scoped_lock lock(order.mutex);
    order.host.join(clock);
  }
  notify(&Listener::host_synchronized);
}

engine::VectorClock host_clock() {
  auto& order = global<Order>();
  const std::scoped_lock lock(order.mutex);
  return order.host;
}

bool QueryDelay::withholds(const engine::VectorClock& clock) {
  if (host_clock().includes(clock)) return false;
  return std::chrono::steady_clock::now() - began_ < (has_submitted ? kDelay : kWatchdogDelay) &&
         ++queries_ <= kMaxWithheldQueries;
}

InternalWait::InternalWait() { ++internal_waits; }
InternalWait::~InternalWait() { --internal_waits; }

bool is_waiting_internally() { return internal_waits != 0; }

}  // namespace softwarp::device
