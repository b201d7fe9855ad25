#include "device/queues/queue.h"

#include <cxxabi.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "device/queues/dispatcher.h"
#include "device/queues/exit_gate.h"
#include "device/queues/host_call.h"
#include "device/queues/stream_threads.h"
#include "support/poll.h"
#include "support/shuffle.h"

namespace softwarp::device {
namespace {

using namespace std::chrono_literals;

constexpr auto kStallTimeout = 250ms;
// About what it costs to sleep and be woken, so polling first at most doubles the cost of a wait.
constexpr auto kPollTime = 20us;
// Long enough for a program that slept through a step to wake up and queue the next.
constexpr auto kIdlePollTime = 100us;
// A query that releases held work waits this long for it, so that most runs count the same queries.
constexpr auto kQueryTime = 20ms;

thread_local const Queue* served = nullptr;

}  // namespace

bool Marker::reached() const { return !queue || queue->reached(count); }

void Marker::wait() const {
  if (reached()) return;
  refuse_in_host_function();
  ExitGate::reopen();
  if (shuffle_seed()) dispatcher::demand(*this);
  queue->wait(count);
}

bool query(const Marker& marker) {
  if (shuffle_seed() && !marker.reached() && dispatcher::note_query(marker))
    marker.queue->wait_for(marker.count, kQueryTime);
  return marker.reached();
}

void expect_to_block(std::chrono::milliseconds grace) {
  if (shuffle_seed() && served != nullptr) dispatcher::end_turn(*served, grace);
}

Queue::Queue(Owner owner) : is_held_(owner == Owner::Stream && shuffle_seed()) {}

Marker Queue::push(Step step) {
  if (is_held_) return dispatcher::hold(shared_from_this(), std::move(step));
  const std::scoped_lock lock(mutex_);
  if (!has_thread_) start_thread();
  steps_.push_back(std::move(step));
  return {shared_from_this(), ++pushed_};
}

uint64_t Queue::reserve() {
  const std::scoped_lock lock(mutex_);
  return ++pushed_;
}

void Queue::deliver(Step& step) {
  const std::scoped_lock lock(mutex_);
  if (!has_thread_) start_thread();
  steps_.push_back(std::exchange(step, {}));
}

bool Queue::try_claim() {
  const std::scoped_lock lock(mutex_);
  if (!idle()) return false;
  claimed_ = true;
  ++pushed_;
  return true;
}

void Queue::release() {
  std::unique_lock lock(mutex_);
  claimed_ = false;
  finish_step(lock);
  if (!steps_.empty()) released_.notify_one();
}

void Queue::throttle() {
  const uint64_t finished = finished_;
  if (pushed_ - finished < depth_limit_) return;
  const uint64_t target = pushed_ - depth_limit_ / 2;
  if (is_held_) dispatcher::demand({shared_from_this(), target});
  std::unique_lock lock(mutex_);
  while (!reached(target)) {
    const uint64_t before = finished_;
    awaited_ = std::min(awaited_, target);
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

void Queue::wait_for(uint64_t count, std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  progress_.wait_for(lock, limit, [&] {
    if (!reached(count)) awaited_ = std::min(awaited_, count);
    return reached(count);
  });
}

void Queue::start_thread() {
  run_on_stream_thread([self = shared_from_this()] { self->serve(); });
  has_thread_ = true;
}

// UBSan takes the catch of a forced unwind, which has no object, for a null reference.
[[gnu::no_sanitize("null")]] void Queue::serve() {
  served = this;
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
      finish_step(lock);
      start_thread();
      throw;
    }
    step = {};  // Release its captures before any thread can see it as finished.
    lock.lock();
    finish_step(lock);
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

void Queue::finish_step(std::unique_lock<std::mutex>& lock) {
  if (++finished_ >= awaited_) {
    awaited_ = kNever;
    progress_.notify_all();
  }
  if (idle()) depth_limit_ = kDepth;
  if (!shuffle_seed()) return;
  lock.unlock();
  dispatcher::step_finished();
  lock.lock();
}

}  // namespace softwarp::device
