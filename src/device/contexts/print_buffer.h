#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace softwarp::device {

/// What a context's kernels have printed and the program has not yet seen. Thread-safe.
class PrintBuffer {
 public:
  /// Past `capacity`, where a card overwrites the oldest output, this flushes early.
  void append(std::string_view text, size_t capacity);
  /// Writes it all to standard output.
  void flush();

 private:
  std::mutex mutex_;
  std::string text_;
  std::atomic<bool> empty_{true};
};

}  // namespace softwarp::device
