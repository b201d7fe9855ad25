#pragma once

#include <cstddef>
#include <span>

namespace softwarp::engine {

/// Page-aligned working memory with arbitrary contents. Only the pages touched are committed, and
/// each thread keeps some for its next launch.
class Scratch {
 public:
  explicit Scratch(size_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::byte* data() const { return pages_.data(); }

 private:
  std::span<std::byte> pages_;
};

}  // namespace softwarp::engine
