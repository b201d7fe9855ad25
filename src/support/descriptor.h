#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace softwarp {

/// Owns a file descriptor, or the -1 of a call that failed.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }

  [[nodiscard]] std::optional<struct stat> status() const;
  /// The contents of a regular file, or their first `limit` bytes.
  [[nodiscard]] std::optional<std::string> read(size_t limit) const;
  /// Writes at offset 0, without moving the file position. Sets errno if it fails.
  [[nodiscard]] bool write(std::string_view contents) const;

 private:
  int number_ = -1;
};

/// The text of an errno value.
inline std::string system_reason(int code = errno) { return std::generic_category().message(code); }

}  // namespace softwarp
