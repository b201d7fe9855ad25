#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace softwarp::collectives {

/// The timeout of one wait for other ranks.
class WaitTimer {
 public:
  /// Messages read "`waiter` has waited 60 s for rank 1 `activity`". `interrupt` is polled, and
  /// throws to end the wait.
  WaitTimer(double seconds, std::string waiter, std::function<std::string()> activity,
            std::function<void()> interrupt = {});

  /// Warns once after 60 s, and throws Error(kTimeout) at the limit. `missing` are the ranks
  /// awaited.
  void check(const std::vector<int>& missing);
  /// Throws Error(kRemoteFailure). `reason` follows the rank, as in "rank 1 has exited".
  [[noreturn]] void throw_peer_gone(int rank, std::string_view reason) const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_;
  std::string waiter_;
  std::function<std::string()> activity_;
  std::function<void()> interrupt_;
  bool warned_ = false;
};

}  // namespace softwarp::collectives
