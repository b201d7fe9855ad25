#pragma once

#include <atomic>
#include <thread>

namespace softwarp::engine {

/// A mutex of one byte, for tables that have one in each of many small entries.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace softwarp::engine
