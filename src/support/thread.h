#pragma once

#include <csignal>
#include <functional>

namespace softwarp {

/// A scope in which this thread blocks signals. Threads that it starts inherit the mask, so the
/// program's signals go to the program's own threads. Synchronous faults such as SIGSEGV stay
/// unblocked, because a blocked one kills the process without calling its handler.
class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t previous_{};
};

/// Runs `body` on a detached thread with BlockedSignals and the default floating-point mode.
/// `name` has at most 15 characters. False if the thread cannot be created.
[[nodiscard]] bool start_thread(const char* name, std::function<void()> body);

}  // namespace softwarp
