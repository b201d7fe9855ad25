#pragma once

#include <atomic>
#include <chrono>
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

/// What --shuffle knows of a step, to choose an unfriendly order.
struct Footprint {
  enum class Kind : uint8_t {
    Bookkeeping,  ///< A wait, an event's time or a free.
    Device,
    Host,  ///< The host may see its effect.
  };
  Kind kind = Kind::Bookkeeping;
  uint64_t allocations = 0;  ///< A bit for the id, modulo 64, of each that it names.
};

/// Marker::reached(), when it is the program that asks. Under --shuffle, asking again and again
/// releases the work.
[[nodiscard]] bool query(const Marker& marker);

/// For a step that may be waiting for other work. Under --shuffle, where steps take turns, others
/// may start after `grace`.
void expect_to_block(std::chrono::milliseconds grace = {});

/// Runs steps one after another on a thread of its own, which it holds only while there is work.
/// A step may therefore block for as long as it likes without holding up any other queue.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  /// How many steps may be outstanding before throttle() blocks the program.
  static constexpr uint64_t kDepth = 4096;

  struct Step {
    std::vector<Marker> after;
    std::function<void()> body;  ///< May be empty. Must not throw.
    Footprint footprint{};
  };

  /// --shuffle holds back only a stream's steps.
  enum class Owner : bool { Internal, Stream };
  explicit Queue(Owner owner = Owner::Internal);

  /// Throws Error(OutOfMemory) if the host refuses another thread.
  Marker push(Step step);

  /// The halves of push(), for the dispatcher. deliver() throws likewise, and then leaves the step.
  [[nodiscard]] uint64_t reserve();
  void deliver(Step& step);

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
  void wait_for(uint64_t count, std::chrono::milliseconds limit);

 private:
  static constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

  void start_thread();
  void serve();
  bool await_step(std::unique_lock<std::mutex>& lock);
  void finish_step(std::unique_lock<std::mutex>& lock);

  const bool is_held_;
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
