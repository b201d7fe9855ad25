#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace softwarp::collectives {

/// Limits one wait for other ranks.
class Patience {
 public:
  /// `occasion` completes "has waited for rank 1 ...". `interrupt` throws to end the wait.
  Patience(double seconds, std::string waiter, std::function<std::string()> occasion,
           std::function<void()> interrupt = {});

  /// Says once that a wait is long, and throws Error(kTimeout) when it is too long.
  void check(const std::vector<int>& missing);
  /// Throws Error(kRemoteFailure). `fate` completes "rank 1 ...".
  [[noreturn]] void give_up_on(int rank, std::string_view fate) const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_;
  std::string waiter_;
  std::function<std::string()> occasion_;
  std::function<void()> interrupt_;
  bool warned_ = false;
};

}  // namespace softwarp::collectives
