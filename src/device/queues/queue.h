#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <vector>

#include "device/queues/marker.h"

namespace softwarp::device {

/// Runs steps one after another on a thread of its own, which it holds only while there is work.
/// A step may therefore block for as long as it likes without holding up any other queue.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// How many steps may be outstanding before throttle() blocks the program.
  static constexpr uint64_t kDepth = 4096;

  struct Step {
    std::vector<Marker> after;
    std::function<void()> body;  ///< May be empty. Must not throw.
  };

  /// Throws Error(OutOfMemory) if the host refuses another thread.
  Marker push(Step step);

  /// If the queue is idle, lets the caller run the next step on its own thread, until release().
  [[nodiscard]] bool try_claim();
  void release();

  /// Blocks while the queue is too deep and draining. A queue that has stalled may be waiting for
  /// this very thread, so it is allowed to grow instead.
  void throttle();

  [[nodiscard]] Marker tail() { return {shared_from_this(), pushed_}; }
  [[nodiscard]] bool idle() const { return finished_ == pushed_; }
  [[nodiscard]] bool reached(uint64_t count) const { return finished_ >= count; }
  void wait(uint64_t count);

 private:
  static constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

  void start_thread();
  void serve();
  bool await_step(std::unique_lock<std::mutex>& lock);
  void finish_step();

  std::mutex mutex_;
  std::condition_variable released_;
  std::condition_variable progress_;
  std::deque<Step> steps_;
  std::atomic<uint64_t> pushed_{0};
  std::atomic<uint64_t> finished_{0};
  std::atomic<uint64_t> depth_limit_{kDepth};
  uint64_t awaited_ = kNever;  ///< The lowest count that a blocked thread waits for.
  bool has_thread_ = false;
  bool claimed_ = false;
};

}  // namespace softwarp::device
