#include "hostmath/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace softwarp::hostmath {
namespace {

struct Job {
  const std::function<void(int64_t)>* task;
  int64_t count;
  std::atomic<int64_t> next = 0;
  int helpers = 0;  // Guarded by the pool's mutex, as is `failure`.
  std::exception_ptr failure = nullptr;
};

/// The caller always works on its own job, so a job finishes however busy the workers are.
class Pool {
 public:
  Pool() {
    for (int i = 1; i < worker_count(); ++i) std::thread([this] { serve(); }).detach();
  }

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    opened_.notify_all();
    work_on(job, lock);
    left_.wait(lock, [&] { return job.helpers == 0; });
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "softwarp-math");
    std::unique_lock lock(mutex_);
    while (true) {
      opened_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      ++job.helpers;
      work_on(job, lock);
      if (--job.helpers == 0) left_.notify_all();
    }
  }

  void work_on(Job& job, std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    std::exception_ptr failure;
    try {
      for (int64_t i = job.next++; i < job.count; i = job.next++) (*job.task)(i);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!job.failure) job.failure = failure;
    std::erase(open_, &job);
  }

  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable left_;
  std::vector<Job*> open_;
};

}  // namespace

int worker_count() {
  static const int count = [] {
    cpu_set_t cores;
    const bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    const auto all = static_cast<int>(std::thread::hardware_concurrency());
    return std::clamp(known ? CPU_COUNT(&cores) : all, 1, 64);
  }();
  return count;
}

void share_out(int64_t count, const std::function<void(int64_t)>& task) {
  static Pool& pool = *new Pool;  // Never destroyed: its threads outlive main.
  Job job{.task = &task, .count = count};
  pool.run(job);
}

}  // namespace softwarp::hostmath
