#include "observe/queued_work.h"

#include <future>
#include <mutex>
#include <set>
#include <utility>

#include "device/base/listener.h"
#include "device/contexts/context_state.h"
#include "device/queues/schedule.h"
#include "support/thread.h"

namespace softwarp::observe {
namespace {

using device::Context;
using device::Marker;

class UsedContexts final : public device::Listener {
 public:
  void queued(const Context& context, const device::KernelLaunch& /*work*/) override {
    add(context);
  }
  void queued(const Context& context, const device::Copy& /*work*/) override { add(context); }
  void queued(const Context& context, const device::Fill& /*work*/) override { add(context); }
  void queued(const Context& context, const device::LibraryCall& /*work*/) override {
    add(context);
  }

  [[nodiscard]] std::set<const Context*> all() {
    const std::scoped_lock lock(mutex_);
    return contexts_;
  }

 private:
  void add(const Context& context) {
    static constinit thread_local const Context* latest = nullptr;
    if (std::exchange(latest, &context) == &context) return;
    const std::scoped_lock lock(mutex_);
    contexts_.insert(&context);
  }

  std::mutex mutex_;
  std::set<const Context*> contexts_;
};

std::vector<Marker> unfinished_work() {
  std::vector<Marker> markers;
  for (const Context* context : device::global<UsedContexts>().all()) {
    try {
      for (const Marker& marker : context->state()->schedule->pending()) {
        if (!marker.reached()) markers.push_back(marker);
      }
    } catch (const Error&) {
      continue;  // It has been destroyed, which waited for its work.
    }
  }
  return markers;
}

}  // namespace

void watch_queued_work() { device::add_listener(device::global<UsedContexts>()); }

bool wait_for_queued_work(std::chrono::duration<double> timeout) {
  if (device::forked()) return true;
  const std::vector<Marker> markers = unfinished_work();
  if (markers.empty() || timeout.count() <= 0) return markers.empty();
  // A marker's wait has no timeout, and the work may be waiting for the caller.
  const auto finished = std::make_shared<std::promise<void>>();
  const std::future<void> future = finished->get_future();
  const bool started = start_thread("softwarp-wait", [markers, finished] {
    for (const Marker& marker : markers) marker.wait();
    finished->set_value();
  });
  return started && future.wait_for(timeout) == std::future_status::ready;
}

}  // namespace softwarp::observe
