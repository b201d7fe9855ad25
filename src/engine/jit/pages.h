#pragma once

#include <cstddef>

namespace softwarp::engine::jit {

/// Owns a range of pages.
class Pages {
 public:
  /// mmap's arguments. Throws Error.
  Pages(size_t size, int protection, int flags, int descriptor = -1);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  std::byte* data_;
  size_t size_;
};

}  // namespace softwarp::engine::jit
