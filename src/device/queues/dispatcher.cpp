#include "device/queues/dispatcher.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "device/base/process_state.h"
#include "device/queues/stream_threads.h"
#include "support/error.h"
#include "support/shuffle.h"

namespace softwarp::device::dispatcher {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A step may block in a way that end_turn() does not hear of.
constexpr auto kLongestTurn = 10s;
constexpr auto kTick = 2ms;
constexpr uint32_t kQueriesPerDemand = 3;

/// How long work is held for a program that does not wait for it, but may be polling memory. The
/// time shrinks while the program goes on only once it has run out.
class HoldTimeout {
 public:
  [[nodiscard]] Clock::duration get() const { return timeout_; }
  void note_expired() { has_expired_ = true; }
  void note_demand() { timeout_ = std::min<Clock::duration>(timeout_ + timeout_ / 16, kLongest); }
  /// The program makes a call, `since_work` after the last step has run.
  void note_call(Clock::duration since_work) {
    if (!std::exchange(has_expired_, false)) return;
    timeout_ = since_work < kReaction ? std::max<Clock::duration>(timeout_ / 4, kTick) : kLongest;
  }

 private:
  static constexpr Clock::duration kLongest = 500ms;
  static constexpr Clock::duration kReaction = 50ms;

  Clock::duration timeout_ = kLongest;
  bool has_expired_ = false;
};

struct Held {
  Queue::Step step;
  uint64_t count;   ///< Its place in its queue.
  uint64_t ticket;  ///< Its place among the steps of all queues.
  Clock::time_point time;
};

/// The held steps of one queue. There is at least one.
struct Backlog {
  std::shared_ptr<Queue> queue;
  std::deque<Held> steps;
  uint64_t needed = 0;       ///< The program waits for the steps up to this count.
  uint64_t last_ticket = 0;  ///< Of the latest that is more than bookkeeping.
  uint64_t allocations = 0;  ///< Of all of them.
  uint32_t queries = 0;

  [[nodiscard]] const Held& head() const { return steps.front(); }
  [[nodiscard]] Footprint::Kind kind() const { return head().step.footprint.kind; }
  [[nodiscard]] bool is_needed() const { return head().count <= needed; }
  [[nodiscard]] bool is_ready() const {
    return queue->reached(head().count - 1) &&
           std::ranges::all_of(head().step.after, &Marker::reached);
  }
};

class Dispatcher {
 public:
  Marker hold(std::shared_ptr<Queue> queue, Queue::Step step) {
    const std::scoped_lock lock(mutex_);
    if (!is_watched_) run_on_stream_thread([this] { watch(); });
    is_watched_ = true;
    note_call();
    Backlog& backlog = backlogs_[queue.get()];
    backlog.queue = queue;
    backlog.allocations |= step.footprint.allocations;
    ++tickets_;
    if (step.footprint.kind != Footprint::Kind::Bookkeeping) backlog.last_ticket = tickets_;
    backlog.steps.push_back({std::move(step), queue->reserve(), tickets_, Clock::now()});
    return {std::move(queue), backlog.steps.back().count};
  }

  void demand(const Marker& marker) {
    const std::scoped_lock lock(mutex_);
    note_call();
    if (want(marker)) timeout_.note_demand();
    dispatch();
  }

  bool note_query(const Marker& marker) {
    const std::scoped_lock lock(mutex_);
    const auto found = backlogs_.find(marker.queue.get());
    if (found == backlogs_.end() || marker.count <= found->second.needed) return false;
    if (++found->second.queries % kQueriesPerDemand != 0) return false;
    want(marker);
    dispatch();
    return true;
  }

  void step_finished() {
    const std::scoped_lock lock(mutex_);
    last_work_ = Clock::now();
    dispatch();
  }

  void end_turn(const Queue& queue, Clock::duration grace) {
    const std::scoped_lock lock(mutex_);
    if (turn_.queue.get() != &queue) return;
    turn_end_ = std::min(turn_end_, Clock::now() + grace);
    dispatch();
  }

 private:
  void note_call() {
    std::erase_if(wanted_, [](const Marker& marker) { return marker.reached(); });
    timeout_.note_call(wanted_.empty() ? Clock::now() - last_work_ : Clock::duration());
  }

  /// Marks all that precedes the marker as needed. Returns whether any of it was not.
  bool want(const Marker& marker) {
    wanted_.push_back(marker);
    bool is_new = false;
    for (std::vector open{&marker}; !open.empty();) {
      const uint64_t count = open.back()->count;
      const auto found = backlogs_.find(open.back()->queue.get());
      open.pop_back();
      if (found == backlogs_.end()) continue;
      Backlog& backlog = found->second;
      auto held = std::ranges::upper_bound(backlog.steps, backlog.needed, {}, &Held::count);
      for (; held != backlog.steps.end() && held->count <= count; ++held) {
        for (const Marker& earlier : held->step.after) open.push_back(&earlier);
        is_new = true;
      }
      backlog.needed = std::max(backlog.needed, count);
    }
    return is_new;
  }

  /// Those whose next step may run now, oldest first.
  std::vector<Backlog*> find_candidates() {
    std::vector<Backlog*> ready;
    for (auto& [queue, backlog] : backlogs_) {
      if (backlog.is_ready()) ready.push_back(&backlog);
    }
    std::ranges::sort(ready, {}, [](const Backlog* each) { return each->head().ticket; });
    // What the program waits for is blocked, and only it knows on what.
    if (std::ranges::none_of(ready, &Backlog::is_needed)) return ready;
    uint64_t allocations = 0;
    for (const Backlog* each : ready) allocations |= each->is_needed() ? each->allocations : 0;
    // Other work gets ahead only if it may race with what is needed, and the host cannot see it.
    std::erase_if(ready, [&](const Backlog* each) {
      return !each->is_needed() && each->kind() != Footprint::Kind::Bookkeeping &&
             (each->kind() == Footprint::Kind::Host || (each->allocations & allocations) == 0);
    });
    return ready;
  }

  Backlog* choose() {
    std::vector<Backlog*> ready = find_candidates();
    const auto trivial = std::ranges::find(ready, Footprint::Kind::Bookkeeping, &Backlog::kind);
    if (trivial != ready.end()) return *trivial;
    if (ready.size() <= 1) return ready.empty() ? nullptr : ready.front();
    // A queue whose work is all older than the others' would only keep the program's order.
    if (ready[0]->last_ticket < ready[1]->head().ticket) ready.erase(ready.begin());
    return ready[random_.below(ready.size())];
  }

  void dispatch() {
    std::erase_if(wanted_, [](const Marker& marker) { return marker.reached(); });
    if (wanted_.empty() || (!turn_.reached() && Clock::now() < turn_end_)) return;
    Backlog* const chosen = choose();
    if (chosen == nullptr) return;
    try {
      chosen->queue->deliver(chosen->steps.front().step);
    } catch (const Error&) {
      return;  // The host refuses another thread. watch() tries again.
    }
    turn_ = {chosen->queue, chosen->head().count};
    turn_end_ = Clock::now() + kLongestTurn;
    chosen->steps.pop_front();
    if (chosen->steps.empty()) backlogs_.erase(turn_.queue.get());
  }

  /// Waits for the program's next call, unless other calls have kept coming for long.
  [[nodiscard]] bool has_timed_out(const Backlog& backlog, Clock::time_point now) const {
    constexpr int kMaxExtension = 10;
    const bool is_quiet = now - std::max(backlog.steps.back().time, last_work_) >= timeout_.get() &&
                          (turn_.reached() || now >= turn_end_);
    return backlog.steps.back().count > backlog.needed &&
           (is_quiet || now - backlog.head().time >= kMaxExtension * timeout_.get());
  }

  void watch() {
    std::unique_lock lock(mutex_);
    while (!backlogs_.empty()) {
      const Clock::time_point now = Clock::now();
      for (const auto& [queue, backlog] : backlogs_) {
        if (!has_timed_out(backlog, now)) continue;
        want({backlog.queue, backlog.steps.back().count});
        timeout_.note_expired();
      }
      dispatch();
      lock.unlock();
      std::this_thread::sleep_for(kTick);
      lock.lock();
    }
    is_watched_ = false;
  }

  std::mutex mutex_;  ///< Taken before any queue's.
  std::map<const Queue*, Backlog> backlogs_;
  std::vector<Marker> wanted_;
  Marker turn_;  ///< Reached when the step that was released last has finished.
  Clock::time_point turn_end_;
  Clock::time_point last_work_;
  HoldTimeout timeout_;
  SplitMix random_{shuffle_seed().value_or(0), 1};
  uint64_t tickets_ = 0;
  bool is_watched_ = false;
};

}  // namespace

Marker hold(std::shared_ptr<Queue> queue, Queue::Step step) {
  return global<Dispatcher>().hold(std::move(queue), std::move(step));
}

void demand(const Marker& marker) { global<Dispatcher>().demand(marker); }

bool note_query(const Marker& marker) { return global<Dispatcher>().note_query(marker); }

void step_finished() { global<Dispatcher>().step_finished(); }

void end_turn(const Queue& queue, std::chrono::milliseconds grace) {
  global<Dispatcher>().end_turn(queue, grace);
}

}  // namespace softwarp::device::dispatcher
