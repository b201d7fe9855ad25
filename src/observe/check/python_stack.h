#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>

namespace softwarp::observe {

/// The innermost Python frames of a thread. Those of installed packages and of the standard library
/// are left out, unless there are no others.
class PythonStack {
 public:
  /// Whether the caller holds a lock for which a thread with the GIL could be waiting.
  enum class Locks : uint8_t { MayBeHeld, None };

  /// Empty on a thread that runs no Python, or that lacks the GIL and must not wait for it.
  [[nodiscard]] static PythonStack here(Locks locks);

  [[nodiscard]] bool empty() const { return frames_[0].function == nullptr; }
  /// "step at train.py:12, called by <module> at train.py:30"
  [[nodiscard]] std::string text() const;
  auto operator<=>(const PythonStack&) const = default;

 private:
  struct Frame {
    const std::string* function = nullptr;  ///< "step at train.py". It is never freed.
    int64_t line = 0;
    auto operator<=>(const Frame&) const = default;
  };

  std::array<Frame, 2> frames_{};
};

}  // namespace softwarp::observe
