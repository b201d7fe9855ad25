#pragma once

#include <chrono>
#include <thread>

namespace softwarp {

/// Spins until `done()`, for at most `time`, yielding the core on each turn. False on a timeout.
template <class Condition>
bool poll_for(std::chrono::microseconds time, Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace softwarp
