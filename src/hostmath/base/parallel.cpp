#include "hostmath/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "engine/pool/workers.h"
#include "hostmath/base/external_pool.h"
#include "support/float_environment.h"

namespace softwarp::hostmath {
namespace {

std::atomic<ExternalPool> registered = nullptr;
thread_local ExternalPool active = nullptr;

void run_on_external_pool(int64_t threads, const std::function<void()>& work) {
  if (threads <= 1) return work();
  std::atomic<int64_t> slots = threads;
  auto run_if_needed = [&] {
    if (slots-- <= 0) return;
    const DefaultFloatEnvironment float_environment;  // The pool's threads are the program's.
    work();
  };
  active([](void* data) { (*static_cast<decltype(run_if_needed)*>(data))(); }, &run_if_needed);
}

}  // namespace

void set_external_pool(ExternalPool pool) { registered = pool; }

ExternalPoolScope::ExternalPoolScope() : before_(std::exchange(active, registered.load())) {}

ExternalPoolScope::~ExternalPoolScope() { active = before_; }

ExternalPool ExternalPoolScope::current() { return active; }

int worker_count() { return static_cast<int>(std::min(engine::worker_count(), 64U)); }

int threads_for(double work) {
  constexpr double kWorkPerThread = 5e5;
  return static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, worker_count()));
}

void parallel_for(int64_t count, const std::function<void(int64_t)>& task, int threads) {
  if (count <= 0) return;
  // Threads claim small tasks in chunks, so that they do not contend for each one.
  const int64_t chunk = std::max<int64_t>(1, count / (32 * threads));
  std::atomic<int64_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (int64_t first = 0; (first = next.fetch_add(chunk)) < count;) {
        for (int64_t i = first; i < std::min(first + chunk, count); ++i) task(i);
      }
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  if (active != nullptr) {
    run_on_external_pool(std::min<int64_t>(count, threads), work);
  } else {
    engine::share_work(std::min<int64_t>(count, threads) - 1, work);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace softwarp::hostmath
