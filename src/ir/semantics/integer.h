#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

/// What each lane-wise operation means, for one lane. Every function is defined for all inputs,
/// because inactive lanes are computed too, and may hold anything. U is uint32_t or uint64_t.
namespace softwarp::ir::semantics {

template <class U>
inline constexpr uint32_t kBits = sizeof(U) * 8;

template <class U>
constexpr auto as_signed(U a) {
  return static_cast<std::make_signed_t<U>>(a);
}

// clang-format off
template <class U> U move(U a) { return a; }
template <class U> U select(U a, U b, bool first) { return first ? a : b; }
template <class U> U add(U a, U b) { return a + b; }
template <class U> U sub(U a, U b) { return a - b; }
template <class U> U mul(U a, U b) { return a * b; }
template <class U> U mad(U a, U b, U c) { return a * b + c; }
template <class U> U min_u(U a, U b) { return a < b ? a : b; }
template <class U> U max_u(U a, U b) { return a < b ? b : a; }
template <class U> U min_s(U a, U b) { return as_signed(a) < as_signed(b) ? a : b; }
template <class U> U max_s(U a, U b) { return as_signed(a) < as_signed(b) ? b : a; }
template <class U> U bit_and(U a, U b) { return a & b; }
template <class U> U bit_or(U a, U b) { return a | b; }
template <class U> U bit_xor(U a, U b) { return a ^ b; }
template <class U> U shl(U a, uint32_t n) { return n < kBits<U> ? a << n : 0; }
template <class U> U shr_u(U a, uint32_t n) { return n < kBits<U> ? a >> n : 0; }
template <class U> U shr_s(U a, uint32_t n) { return as_signed(a) >> min_u(n, kBits<U> - 1); }
template <class U> bool equal(U a, U b) { return a == b; }
template <class U> bool not_equal(U a, U b) { return a != b; }
template <class U> bool less_u(U a, U b) { return a < b; }
template <class U> bool less_s(U a, U b) { return as_signed(a) < as_signed(b); }
template <class U> bool less_equal_u(U a, U b) { return a <= b; }
template <class U> bool less_equal_s(U a, U b) { return as_signed(a) <= as_signed(b); }
template <class U> uint32_t population_count(U a) { return std::popcount(a); }
template <class U> uint32_t leading_zeros(U a) { return std::countl_zero(a); }
// clang-format on

inline bool pred_move(bool a) { return a; }
inline bool pred_and(bool a, bool b) { return a && b; }
inline bool pred_or(bool a, bool b) { return a || b; }
inline bool pred_xor(bool a, bool b) { return a != b; }

inline uint64_t zero_extend(uint32_t a) { return a; }
inline uint64_t sign_extend(uint32_t a) { return int64_t{as_signed(a)}; }
inline uint32_t low_word(uint64_t a) { return static_cast<uint32_t>(a); }
inline uint32_t high_word(uint64_t a) { return static_cast<uint32_t>(a >> 32); }
inline uint64_t join_words(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }
inline uint64_t mul_wide_u(uint32_t a, uint32_t b) { return uint64_t{a} * b; }
inline uint64_t mul_wide_s(uint32_t a, uint32_t b) { return int64_t{as_signed(a)} * as_signed(b); }

template <class U>
U mul_high_u(U a, U b) {
  using Wide = std::conditional_t<sizeof(U) == 4, uint64_t, __uint128_t>;
  return static_cast<U>(Wide{a} * b >> kBits<U>);
}

template <class U>
U mul_high_s(U a, U b) {
  return mul_high_u(a, b) - (as_signed(a) < 0 ? b : 0) - (as_signed(b) < 0 ? a : 0);
}

/// The manual leaves division by zero unspecified; here the quotient has all bits set.
template <class U>
U div_u(U a, U b) {
  // Exact for 32 bits, and unlike integer division it has a vector form.
  using Arithmetic = std::conditional_t<sizeof(U) == 4, double, U>;
  const auto quotient = static_cast<U>(Arithmetic(a) / Arithmetic(b | (b == 0 ? 1 : 0)));
  return b == 0 ? ~U{0} : quotient;
}

template <class U>
U div_s(U a, U b) {
  const U quotient = div_u(as_signed(a) < 0 ? -a : a, as_signed(b) < 0 ? -b : b);
  return b != 0 && as_signed(a ^ b) < 0 ? -quotient : quotient;
}

template <class U>
U reverse_bits(U a) {
  const auto swap = [](U x, uint32_t width) {
    const U low = ~U{0} / ((U{1} << width) + 1);
    return (x >> width & low) | (x & low) << width;
  };
  a = swap(swap(swap(swap(swap(a, 1), 2), 4), 8), 16);
  if constexpr (sizeof(U) == 8) a = swap(a, 32);
  return a;
}

/// prmt's default mode: each nibble of `selector` picks a byte of {b, a}, or that byte's sign.
inline uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selector) {
  const auto pick = [=](uint32_t position) {
    const uint32_t nibble = selector >> (4 * position);
    const uint32_t byte = ((nibble & 4) != 0 ? b : a) >> (nibble % 4 * 8) & 0xff;
    return ((nibble & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * position);
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

/// dp4a: `c` plus the products of the bytes of `a` and `b`, which have the types A and B.
template <class A, class B>
uint32_t dot_bytes(uint32_t a, uint32_t b, uint32_t c) {
  const auto product = [=](uint32_t shift) {
    return static_cast<uint32_t>(static_cast<A>(a >> shift) * static_cast<B>(b >> shift));
  };
  return c + product(0) + product(8) + product(16) + product(24);
}
inline uint32_t dot_bytes_u(uint32_t a, uint32_t b, uint32_t c) {
  return dot_bytes<uint8_t, uint8_t>(a, b, c);
}
inline uint32_t dot_bytes_us(uint32_t a, uint32_t b, uint32_t c) {
  return dot_bytes<uint8_t, int8_t>(a, b, c);
}
inline uint32_t dot_bytes_s(uint32_t a, uint32_t b, uint32_t c) {
  return dot_bytes<int8_t, int8_t>(a, b, c);
}

/// fns: where the `offset`th set bit is, counting up or down from `base`.
inline uint32_t find_nth_set(uint32_t mask, uint32_t base, uint32_t offset) {
  if (offset == 0) return (shr_u(mask, base) & 1) != 0 ? base : ~0U;
  const bool upward = as_signed(offset) > 0;
  uint32_t remaining = upward ? offset : -offset;
  for (uint32_t position = base; position < 32; position += upward ? 1 : ~0U) {
    if ((mask >> position & 1) != 0 && --remaining == 0) return position;
  }
  return ~0U;
}

}  // namespace softwarp::ir::semantics
