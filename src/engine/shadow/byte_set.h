#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>

namespace softwarp::engine {

/// The unit in which accesses to global memory are recorded.
inline constexpr uint32_t kShadowPageBytes = 4096;

/// Some bytes of a page. It is a range for as long as it can be, and then a bitmap.
class ByteSet {
 public:
  ByteSet() = default;
  ByteSet(uint32_t begin, uint32_t end) : begin_(begin), end_(end) {}

  [[nodiscard]] bool empty() const { return begin_ == end_; }
  /// The range is not empty.
  void add(uint32_t begin, uint32_t end) {
    if (bits_ && begin / kWordBits == (end - 1) / kWordBits) {
      (*bits_)[begin / kWordBits] |= kFull >> (kWordBits - (end - begin)) << begin % kWordBits;
    } else if (bits_ || begin > end_ || end < begin_) {
      return add_slowly(begin, end);
    }
    begin_ = std::min(begin_, begin);
    end_ = std::max(end_, end);
  }
  void add(const ByteSet& other);
  /// A range that `other` would only cut a hole in stays whole.
  void trim(const ByteSet& other);
  void remove(const ByteSet& other);
  [[nodiscard]] std::optional<uint32_t> first_common(const ByteSet& other) const;
  /// Goes back to a range if there are no holes.
  void compact();

 private:
  static constexpr uint32_t kWordBits = 64;
  static constexpr uint64_t kFull = ~uint64_t{0};
  using Bitmap = std::array<uint64_t, kShadowPageBytes / kWordBits>;

  [[nodiscard]] uint64_t word(uint32_t index) const;
  void expand();
  void add_slowly(uint32_t begin, uint32_t end);

  uint32_t begin_ = 0;  ///< No byte is outside [begin_, end_).
  uint32_t end_ = 0;
  std::unique_ptr<Bitmap> bits_;
};

/// Calls `visit(page, begin, end)` for the part of [address, address + bytes) in each page.
template <class Visit>
void for_each_page(uint64_t address, uint64_t bytes, Visit visit) {
  while (bytes != 0) {
    const auto begin = static_cast<uint32_t>(address % kShadowPageBytes);
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(bytes, kShadowPageBytes - begin));
    visit(address / kShadowPageBytes, begin, begin + count);
    address += count;
    bytes -= count;
  }
}

}  // namespace softwarp::engine
