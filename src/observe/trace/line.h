#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace softwarp::observe::trace {

/// Short text that is written often. Copying its fixed-size buffer is faster than a variable
/// length.
struct ShortString {
  ShortString() = default;
  explicit ShortString(std::string_view text) : size(text.copy(bytes.data(), bytes.size())) {}

  std::array<char, 64> bytes{};
  size_t size = 0;
};

/// Builds one line of JSON in a fixed buffer, which has room for the longest call.
class Line {
 public:
  Line& operator<<(std::string_view text) {
    char* const start = end_;
    if (text.size() <= static_cast<size_t>(bytes_.end() - start)) {
      std::memcpy(start, text.data(), text.size());
      end_ = start + text.size();
    }
    return *this;
  }

  Line& operator<<(const ShortString& text) {
    char* const start = end_;
    if (bytes_.end() - start >= std::ssize(text.bytes)) {
      std::memcpy(start, text.bytes.data(), text.bytes.size());
      end_ = start + text.size;
    }
    return *this;
  }

  /// "0x1f", with the quotes if asked.
  Line& address(uint64_t bits, bool in_quotes);

  template <class Number>
  Line& number(Number value, auto... base) {
    end_ = std::to_chars(end_, bytes_.end(), value, base...).ptr;
    return *this;
  }

  /// With three decimals, so exactly.
  Line& microseconds(uint64_t nanoseconds) {
    char* const point = number(nanoseconds / 1000).end_;
    const auto rest = static_cast<uint32_t>(nanoseconds % 1000);
    if (bytes_.end() - point < 4) return *this;
    const std::array<char, 4> digits{'.', static_cast<char>('0' + rest / 100),
                                     static_cast<char>('0' + rest / 10 % 10),
                                     static_cast<char>('0' + rest % 10)};
    std::memcpy(point, digits.data(), digits.size());
    end_ = point + digits.size();
    return *this;
  }

  /// A JSON string, as escape_json() makes it. Only this method allocates.
  Line& quoted(std::string_view text);

  [[nodiscard]] std::string_view view() const { return {bytes_.data(), end_}; }

 private:
  std::array<char, 8192> bytes_;
  char* end_ = bytes_.data();
};

}  // namespace softwarp::observe::trace
