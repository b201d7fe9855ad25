#include "engine/workers.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <system_error>
#include <thread>
#include <vector>

#include "support/error.h"

namespace softwarp::engine {
namespace {

constexpr uint32_t kMaxWorkers = 1024;

class Pool {
 public:
  explicit Pool(uint32_t threads) {
    // The program's signals are for the program's threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (uint32_t i = 0; i < threads && start_thread(); ++i) {
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void run(uint32_t helpers, const std::function<void()>& work) {
    Job job{&work, helpers};
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    lock.unlock();
    posted_.notify_all();
    work();
    lock.lock();
    std::erase(open_, &job);
    left_.wait(lock, [&] { return job.running == 0; });
  }

 private:
  struct Job {
    const std::function<void()>* work;
    uint32_t vacancies;
    uint32_t running = 0;
  };

  /// False when the system has no more threads to give: kernels then run on fewer.
  bool start_thread() {
    try {
      std::thread([this] { serve(); }).detach();
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  void serve() {
    pthread_setname_np(pthread_self(), "softwarp-worker");
    std::unique_lock lock(mutex_);
    while (true) {
      posted_.wait(lock, [this] { return !open_.empty(); });
      Job* job = open_.front();
      if (--job->vacancies == 0) std::erase(open_, job);
      ++job->running;
      lock.unlock();
      (*job->work)();
      lock.lock();
      std::erase(open_, job);
      if (--job->running == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> open_;
};

uint32_t choose_worker_count() {
  const char* setting = std::getenv("SOFTWARP_THREADS");
  if (setting == nullptr || *setting == '\0') {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
    return std::max(std::thread::hardware_concurrency(), 1U);
  }
  const std::string_view text = setting;
  uint32_t count = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (*end != '\0' || count == 0 || count > kMaxWorkers) {
    throw Error(Status::InvalidValue, "SOFTWARP_THREADS is '{}'; it must be a number from 1 to {}",
                text, kMaxWorkers);
  }
  return count;
}

}  // namespace

uint32_t worker_count() {
  static const uint32_t count = choose_worker_count();
  return count;
}

void share_work(uint32_t helpers, const std::function<void()>& work) {
  if (helpers == 0) {
    work();
    return;
  }
  // Never destroyed: a program may exit while a kernel is running.
  static Pool& pool = *new Pool(worker_count() - 1);
  pool.run(helpers, work);
}

}  // namespace softwarp::engine
