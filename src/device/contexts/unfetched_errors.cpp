#include "device/contexts/unfetched_errors.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "device/base/process_state.h"
#include "device/contexts/context.h"
#include "support/refusal.h"

namespace softwarp::device {
namespace {

using Clock = std::chrono::steady_clock;

/// A grace period: one thread may synchronise just as another is between its launch and its check.
constexpr auto kTimeToFetch = std::chrono::seconds(1);

struct Unfetched {
  Context* context;
  uint64_t context_id;  ///< Changes at a reset, which discards the error.
  pid_t thread;
  Clock::time_point time;
  Error error;
};

struct Table {
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Unfetched> errors;
};

/// Lets programs that are never refused skip the lock.
constinit std::atomic<bool> ever_refused{false};

}  // namespace

void add_unfetched_error(Context& context, const Error& error) {
  auto& table = global<Table>();
  const Unfetched fresh{&context, context.id(), gettid(), Clock::now(), error};
  const std::scoped_lock lock(table.mutex);
  ever_refused = true;
  std::erase_if(table.errors,
                [](const Unfetched& each) { return each.context_id != each.context->id(); });
  const bool known = std::ranges::any_of(table.errors, [&](const Unfetched& each) {
    return each.context == &context && each.thread == fresh.thread &&
           each.error.status() == error.status();
  });
  if (!known) table.errors.push_back(fresh);
}

void fetch_error(Status status) {
  if (!ever_refused || forked()) return;
  auto& table = global<Table>();
  const std::scoped_lock lock(table.mutex);
  std::erase_if(table.errors, [&](const Unfetched& each) {
    return each.thread == gettid() && each.error.status() == status;
  });
  table.changed.notify_all();
}

void make_unfetched_errors_sticky(const Context& context) {
  if (!ever_refused) return;
  auto& table = global<Table>();
  const Clock::time_point start = Clock::now();
  const auto is_due = [&](const Unfetched& each) {
    return each.context_id == context.id() && each.time <= start;
  };
  std::unique_lock lock(table.mutex);
  while (true) {
    const auto first = std::ranges::find_if(table.errors, is_due);
    if (first == table.errors.end()) return;
    const Clock::time_point deadline = first->time + kTimeToFetch;
    if (first->thread != gettid() && Clock::now() < deadline) {
      table.changed.wait_until(lock, deadline);
      continue;
    }
    const Error sticky(first->error.status(),
                       "the program has not fetched this error, so it is now sticky: {}",
                       first->error.message());
    first->context->fail(RefusedCode(sticky, {}));
    std::erase_if(table.errors, is_due);
    table.changed.notify_all();
    return;
  }
}

}  // namespace softwarp::device
