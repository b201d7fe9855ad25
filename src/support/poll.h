#pragma once

#include <chrono>
#include <thread>

namespace softwarp {

/// Waits for `done()` without sleeping, for at most `time`, and gives way to any thread that wants
/// this core. False if the time ran out.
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
