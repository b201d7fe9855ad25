#include "device/queues/queue.h"

#include <cxxabi.h>

#include <algorithm>
#include <chrono>

#include "device/queues/exit_gate.h"
#include "device/queues/host_call.h"
#include "device/queues/stream_threads.h"
#include "support/poll.h"

namespace softwarp::device {
namespace {

using namespace std::chrono_literals;

constexpr auto kStallTimeout = 250ms;
// About what it costs to sleep and be woken, so polling first at most doubles the cost of a wait.
constexpr auto kPollTime = 20us;
// Long enough for a program that slept through a step to wake up and queue the next.
constexpr auto kIdlePollTime = 100us;

}  // namespace

bool Marker::reached() const { return !queue || queue->reached(count); }

void Marker::wait() const {
  if (reached()) return;
  refuse_in_host_function();
  ExitGate::reopen();
  queue->wait(count);
}

Marker Queue::push(Step step) {
  const std::scoped_lock lock(mutex_);
  if (!has_thread_) start_thread();
  steps_.push_back(std::move(step));
  return {shared_from_this(), ++pushed_};
}

bool Queue::try_claim() {
  const std::scoped_lock lock(mutex_);
  if (!idle()) return false;
  claimed_ = true;
  ++pushed_;
  return true;
}

void Queue::release() {
  const std::scoped_lock lock(mutex_);
  claimed_ = false;
  finish_step();
  if (!steps_.empty()) released_.notify_one();
}

void Queue::throttle() {
  const uint64_t finished = finished_;
  if (pushed_ - finished < depth_limit_) return;
  std::unique_lock lock(mutex_);
  while (pushed_ - finished_ > depth_limit_ / 2) {
    const uint64_t before = finished_;
    awaited_ = std::min(awaited_, pushed_ - depth_limit_ / 2);
    if (progress_.wait_for(lock, kStallTimeout) == std::cv_status::timeout && finished_ == before) {
      depth_limit_ = depth_limit_ * 2;
      return;
    }
  }
}

void Queue::wait(uint64_t count) {
  if (poll_for(kPollTime, [&] { return reached(count); })) return;
  std::unique_lock lock(mutex_);
  while (!reached(count)) {
    awaited_ = std::min(awaited_, count);
    progress_.wait(lock);
  }
}

void Queue::start_thread() {
  run_on_stream_thread([self = shared_from_this()] { self->serve(); });
  has_thread_ = true;
}

// UBSan takes the catch of a forced unwind, which has no object, for a null reference.
[[gnu::no_sanitize("null")]] void Queue::serve() {
  std::unique_lock lock(mutex_);
  while (await_step(lock)) {
    Step step = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();
    for (const Marker& marker : step.after) marker.queue->wait(marker.count);
    try {
      if (step.body) step.body();
    } catch (const abi::__forced_unwind&) {
      // A host function is ending this thread, so another takes over.
      lock.lock();
      finish_step();
      start_thread();
      throw;
    }
    step = {};  // Release its captures before any thread can see it as finished.
    lock.lock();
    finish_step();
  }
  has_thread_ = false;
}

bool Queue::await_step(std::unique_lock<std::mutex>& lock) {
  if (steps_.empty()) {
    lock.unlock();
    poll_for(kIdlePollTime, [&] { return !idle(); });
    lock.lock();
  }
  released_.wait(lock, [&] { return steps_.empty() || !claimed_; });
  return !steps_.empty();
}

void Queue::finish_step() {
  if (++finished_ >= awaited_) {
    awaited_ = kNever;
    progress_.notify_all();
  }
  if (idle()) depth_limit_ = kDepth;
}

}  // namespace softwarp::device
