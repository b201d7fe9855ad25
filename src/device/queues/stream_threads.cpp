#include "device/queues/stream_threads.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "device/base/process_state.h"
#include "support/error.h"
#include "support/thread.h"

namespace softwarp::device {
namespace {

using Task = std::function<void()>;

constexpr auto kIdleTimeout = std::chrono::seconds(2);
constexpr size_t kMaxIdle = 16;

class IdleThreads {
 public:
  /// Takes the task if a thread is idle. The one that worked last gets it: its caches are warm, and
  /// the others can time out.
  bool try_assign(Task& task) {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return false;
    idle_.back()->task = std::move(task);
    idle_.back()->wake.notify_one();
    idle_.pop_back();
    return true;
  }

  /// Empty if the calling thread is to end.
  Task await_task() {
    Waiter self;
    std::unique_lock lock(mutex_);
    if (idle_.size() >= kMaxIdle) return {};
    idle_.push_back(&self);
    self.wake.wait_for(lock, kIdleTimeout, [&] { return self.task != nullptr; });
    std::erase(idle_, &self);
    return std::move(self.task);
  }

 private:
  struct Waiter {
    std::condition_variable wake;
    Task task;
  };

  std::mutex mutex_;
  std::vector<Waiter*> idle_;
};

}  // namespace

void run_on_stream_thread(Task task) {
  if (global<IdleThreads>().try_assign(task)) return;
  const bool started = start_thread("softwarp-stream", [next = std::move(task)]() mutable {
    for (; next; next = global<IdleThreads>().await_task()) std::exchange(next, nullptr)();
  });
  if (!started) throw Error(Status::OutOfMemory, "the host refuses another thread for a stream");
}

}  // namespace softwarp::device
