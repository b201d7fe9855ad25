#include "observe/trace/line.h"

#include <bit>
#include "observe/trace/json_string.h"

namespace softwarp::observe::trace {

Line& Line::address(uint64_t bits, bool in_quotes) {
  static_assert(std::endian::native == std::endian::little);
  // Writes 8 hex digits at once: spreads the nibbles over the bytes, then adds '0' or 'a' - 10.
  const auto put_digits = [](char* place, uint64_t word) {
    constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
    word = (word | word << 16) & 0x0000'ffff'0000'ffff;
    word = (word | word << 8) & 0x00ff'00ff'00ff'00ff;
    word = __builtin_bswap64((word | word << 4) & 15 * kOnes);
    word += '0' * kOnes + ((word + 6 * kOnes) >> 4 & kOnes) * ('a' - '9' - 1);
    std::memcpy(place, &word, sizeof word);
  };
  char* next = end_;
  if (bytes_.end() - next < 20) return *this;
  if (in_quotes) *next++ = '"';
  *next++ = '0';
  *next++ = 'x';
  const int zeros = std::countl_zero(bits | 1) / 4;
  bits <<= 4 * zeros;
  put_digits(next, bits >> 32);
  put_digits(next + 8, static_cast<uint32_t>(bits));
  next += 16 - zeros;
  if (in_quotes) *next++ = '"';
  end_ = next;
  return *this;
}

Line& Line::quoted(std::string_view text) { return *this << "\"" << escape_json(text) << "\""; }

}  // namespace softwarp::observe::trace
