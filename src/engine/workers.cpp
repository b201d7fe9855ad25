#include "engine/workers.h"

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

/// Help with a shorter job would cost more than it gives.
constexpr auto kWorthJoining = 4us;
/// How long a worker stays awake after a job, so that the next needs no system call.
constexpr auto kPollTime = 100us;
constexpr auto kNap = 100us;

/// Posting a job wakes nobody while someone keeps watch. Workers that have just helped poll. While
/// all jobs are too short to join, one worker looks in between naps. Whoever joins a job wakes
/// others for its vacancies.
class Pool {
 public:
  explicit Pool(uint32_t threads) {
    // If the system has no more threads to give, kernels run on fewer.
    for (uint32_t i = 0; i < threads && start_thread("softwarp-worker", [this] { serve(); }); ++i) {
    }
  }

  void run(uint32_t helpers, const std::function<void()>& work) {
    Job job{&work, Clock::now() + kWorthJoining, helpers};
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    publish();
    ++posts_;
    const bool unwatched = pollers_ == 0 && !napping_;
    lock.unlock();
    if (unwatched) wanted_.notify_one();

    work();

    lock.lock();
    close(job);
    if (job.running == 0) return;
    lock.unlock();
    const auto all_left = [&] { return job.running == 0; };
    if (poll_for(kPollTime, all_left)) return;
    lock.lock();
    left_.wait(lock, all_left);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Job {
    const std::function<void()>* work;
    Clock::time_point ripe_at;
    uint32_t vacancies;
    std::atomic<uint32_t> running = 0;
  };

  void publish() {
    ripe_at_.store(open_.empty() ? Clock::time_point::max() : open_.front()->ripe_at,
                   std::memory_order_relaxed);
  }

  void close(Job& job) {
    std::erase(open_, &job);
    publish();
  }

  [[nodiscard]] bool has_ripe_job() const {
    const auto now = Clock::now();  // First, so that a job that has since ended does not count.
    return now >= ripe_at_.load(std::memory_order_relaxed);
  }

  void serve() {
    Lock lock(mutex_);
    while (true) {
      if (!poll(lock)) sleep(lock);
      if (has_ripe_job()) join(*open_.front(), lock);
    }
  }

  bool poll(Lock& lock) {
    ++pollers_;
    lock.unlock();
    const bool found = poll_for(kPollTime, [this] { return has_ripe_job(); });
    lock.lock();
    --pollers_;
    return found;
  }

  void sleep(Lock& lock) {
    if (!napping_) {
      napping_ = true;
      uint64_t seen = 0;
      bool woken = false;
      while (!woken && !has_ripe_job() &&
             (std::exchange(seen, posts_) != posts_ || !open_.empty())) {
        woken = wanted_.wait_for(lock, kNap) == std::cv_status::no_timeout;
      }
      napping_ = false;
      if (woken || !open_.empty()) return;
    }
    if (!has_ripe_job()) wanted_.wait(lock);
  }

  void join(Job& job, Lock& lock) {
    ++job.running;
    if (--job.vacancies == 0) close(job);
    const bool more_wanted = !open_.empty() && pollers_ == 0;
    lock.unlock();
    if (more_wanted) wanted_.notify_all();
    (*job.work)();
    lock.lock();
    close(job);
    // The job may be gone as soon as this is 0.
    if (--job.running == 0) left_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable wanted_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  uint64_t posts_ = 0;
  uint32_t pollers_ = 0;
  bool napping_ = false;
  /// When the oldest open job is worth joining.
  alignas(64) std::atomic<Clock::time_point> ripe_at_{Clock::time_point::max()};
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
