#include "engine/pool/workers.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "support/cpu_quota.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/poll.h"
#include "support/thread.h"

namespace softwarp::engine {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Workers join a job only after it has run this long: for a shorter one, joining costs more than
/// it saves.
constexpr auto kJoinDelay = 4us;
/// How long a worker stays awake after a job, so that the next needs no system call.
constexpr auto kPollTime = 100us;
constexpr auto kTimedWait = 100us;

/// The worker threads. To keep short launches cheap, posting a job makes no system call while some
/// worker is already looking for work. A worker spins for kPollTime after a job. While all jobs end
/// before they are worth joining, one worker checks for them every kTimedWait. A worker that joins
/// a job wakes the others if it still has open slots.
class Pool {
 public:
  explicit Pool(uint32_t threads) {
    // If the system has no more threads to give, kernels run on fewer.
    for (uint32_t i = 0; i < threads && start_thread("softwarp-worker", [this] { serve(); }); ++i) {
    }
  }

  void run(uint32_t helpers, const std::function<void()>& work) {
    Job job{&work, Clock::now() + kJoinDelay, helpers};
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    publish();
    ++posts_;
    const bool must_notify = pollers_ == 0 && !in_timed_wait_;
    lock.unlock();
    if (must_notify) job_posted_.notify_one();

    work();

    lock.lock();
    close(job);
    if (job.running == 0) return;
    lock.unlock();
    const auto all_left = [&] { return job.running == 0; };
    if (poll_for(kPollTime, all_left)) return;
    lock.lock();
    job_left_.wait(lock, all_left);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Job {
    const std::function<void()>* work;
    Clock::time_point joinable_at;
    uint32_t open_slots;
    std::atomic<uint32_t> running = 0;
  };

  void publish() {
    joinable_at_.store(open_.empty() ? Clock::time_point::max() : open_.front()->joinable_at,
                       std::memory_order_relaxed);
  }

  void close(Job& job) {
    std::erase(open_, &job);
    publish();
  }

  [[nodiscard]] bool has_joinable_job() const {
    const auto now = Clock::now();  // First, so that a job that has since ended does not count.
    return now >= joinable_at_.load(std::memory_order_relaxed);
  }

  void serve() {
    Lock lock(mutex_);
    while (true) {
      if (!poll(lock)) sleep(lock);
      if (has_joinable_job()) join(*open_.front(), lock);
    }
  }

  bool poll(Lock& lock) {
    ++pollers_;
    lock.unlock();
    const bool found = poll_for(kPollTime, [this] { return has_joinable_job(); });
    lock.lock();
    --pollers_;
    return found;
  }

  void sleep(Lock& lock) {
    if (!in_timed_wait_) {
      in_timed_wait_ = true;
      uint64_t seen = 0;
      bool woken = false;
      while (!woken && !has_joinable_job() &&
             (std::exchange(seen, posts_) != posts_ || !open_.empty())) {
        woken = job_posted_.wait_for(lock, kTimedWait) == std::cv_status::no_timeout;
      }
      in_timed_wait_ = false;
      if (woken || !open_.empty()) return;
    }
    if (!has_joinable_job()) job_posted_.wait(lock);
  }

  void join(Job& job, Lock& lock) {
    ++job.running;
    if (--job.open_slots == 0) close(job);
    const bool more_wanted = !open_.empty() && pollers_ == 0;
    lock.unlock();
    if (more_wanted) job_posted_.notify_all();
    (*job.work)();
    lock.lock();
    close(job);
    // The job may be gone as soon as this is 0.
    if (--job.running == 0) job_left_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable job_left_;
  std::vector<Job*> open_;
  uint64_t posts_ = 0;
  uint32_t pollers_ = 0;
  bool in_timed_wait_ = false;
  /// When the oldest open job is worth joining.
  alignas(64) std::atomic<Clock::time_point> joinable_at_{Clock::time_point::max()};
};

uint32_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

uint32_t choose_worker_count() {
  if (const auto chosen = env::kThreads.get()) return *chosen;
  return std::min(usable_cores(), cpu_quota().value_or(env::kThreads.max));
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
