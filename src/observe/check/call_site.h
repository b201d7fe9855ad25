#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>

#include "observe/check/python_stack.h"

namespace softwarp::observe {

/// Where the program was when it called Softwarp.
class CallSite {
 public:
  CallSite() = default;
  explicit CallSite(const PythonStack& stack) : python_(stack) {}
  /// The Python frames if there are any, and else the native ones.
  [[nodiscard]] static CallSite here(PythonStack::Locks locks);
  /// For a signal handler: from the instruction that was interrupted.
  [[nodiscard]] static CallSite interrupted();

  /// "make(int) at a.cu:4, called by main at a.cu:9". Lines need the host compiler's -g.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] uint64_t hash() const;
  auto operator<=>(const CallSite&) const = default;

 private:
  std::array<uintptr_t, 20> frames_{};  ///< Innermost first, and Softwarp's own included.
  PythonStack python_;
};

}  // namespace softwarp::observe
