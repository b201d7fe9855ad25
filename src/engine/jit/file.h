#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace softwarp::engine::jit {

/// Owns a file descriptor, or the -1 of a call that failed.
class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::optional<struct stat> status() const;
  /// The contents, or their first `limit` bytes.
  [[nodiscard]] std::optional<std::string> read(size_t limit) const;
  /// Writes from the start, and leaves the position alone. Sets errno if it fails.
  [[nodiscard]] bool write(std::string_view contents) const;

 private:
  int descriptor_;
};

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

/// What an errno value means.
std::string describe_errno(int code);

}  // namespace softwarp::engine::jit
