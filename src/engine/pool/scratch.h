#pragma once

#include <cstddef>
#include <span>
#include <utility>

namespace softwarp::engine {

/// Page-aligned working memory with arbitrary contents, for a thread block or a tile of host math.
/// Only the pages touched are committed. Released buffers go to a pool that all threads share, so
/// the next job takes no page faults.
class Scratch {
 public:
  Scratch() = default;
  /// Throws Error(OutOfMemory).
  explicit Scratch(size_t bytes);
  Scratch(Scratch&& other) noexcept : pages_(std::exchange(other.pages_, {})) {}
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(pages_, other.pages_);
    return *this;
  }
  ~Scratch();

  [[nodiscard]] std::byte* data() const { return pages_.data(); }

 private:
  std::span<std::byte> pages_;
};

}  // namespace softwarp::engine
