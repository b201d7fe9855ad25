#include "device/queues/exit_gate.h"

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "device/base/process_state.h"

namespace softwarp::device {
namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  int holders = 0;
  std::atomic<bool> closed{false};
};

// The dynamic loader runs this after the destructors of the libraries that depend on Softwarp, and
// before those of its own dependencies.
[[gnu::destructor]] void close_gate() {
  if (forked()) return;
  auto& gate = global<Gate>();
  std::unique_lock lock(gate.mutex);
  gate.closed = true;
  gate.changed.wait(lock, [&] { return gate.holders == 0; });
}

}  // namespace

ExitGate::ExitGate() {
  auto& gate = global<Gate>();
  std::unique_lock lock(gate.mutex);
  gate.changed.wait(lock, [&] { return !gate.closed; });
  ++gate.holders;
}

ExitGate::~ExitGate() {
  auto& gate = global<Gate>();
  const std::scoped_lock lock(gate.mutex);
  if (--gate.holders == 0) gate.changed.notify_all();
}

void ExitGate::reopen() {
  auto& gate = global<Gate>();
  if (!gate.closed) return;
  const std::scoped_lock lock(gate.mutex);
  gate.closed = false;
  gate.changed.notify_all();
}

}  // namespace softwarp::device
