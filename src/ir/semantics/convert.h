#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "ir/semantics/floating.h"
#include "ir/semantics/integer.h"
#include "numerics/half.h"
#include "numerics/minifloat.h"

/// Conversions, for one lane. Formats under 32 bits are read from the low bits of a word, whose
/// other bits are ignored, and are written zero-extended.
namespace softwarp::ir::semantics {

/// Truncates and saturates. NaN gives 0 from f32 to 32 bits, and otherwise the top bit alone.
template <class Integer, class F>
Word<Integer> to_integer(F a) {
  using Limits = std::numeric_limits<Integer>;
  using U = Word<Integer>;
  constexpr auto kLow = static_cast<F>(Limits::min());
  constexpr F kPastHigh = static_cast<F>((Limits::max() >> 1) + 1) * 2;
  constexpr U kForNan = sizeof(F) == 4 && sizeof(U) == 4 ? 0 : U{1} << (kBits<U> - 1);
  const F floored = a > kLow ? a : kLow;
  U result = static_cast<Integer>(floored < kPastHigh ? floored : F{0});
  result = floored < kPastHigh ? result : U{Limits::max()};
  return std::isnan(a) ? kForNan : result;
}

// clang-format off
template <class F> uint32_t to_s32(F a) { return to_integer<int32_t>(a); }
template <class F> uint32_t to_u32(F a) { return to_integer<uint32_t>(a); }
template <class F> uint64_t to_s64(F a) { return to_integer<int64_t>(a); }
template <class F> uint64_t to_u64(F a) { return to_integer<uint64_t>(a); }
template <class U> float signed_to_f32(U a) { return static_cast<float>(as_signed(a)); }
template <class U> double signed_to_f64(U a) { return static_cast<double>(as_signed(a)); }
template <class U> float unsigned_to_f32(U a) { return static_cast<float>(a); }
template <class U> double unsigned_to_f64(U a) { return static_cast<double>(a); }
// clang-format on

inline double f32_to_f64(uint32_t a) { return std::bit_cast<float>(a); }
inline float f64_to_f32(double a) { return static_cast<float>(a); }

inline float f16_to_f32(uint32_t a) { return numerics::f16_to_float(static_cast<uint16_t>(a)); }
inline uint32_t f32_to_f16(float a) { return numerics::float_to_f16(a); }
inline uint32_t f32_to_bf16(float a) { return numerics::float_to_bf16(a); }
inline uint32_t f32_to_tf32(float a) { return std::bit_cast<uint32_t>(numerics::round_to_tf32(a)); }

inline uint32_t f64_to_f16(double a, uint32_t rounding) {
  return narrow(a, numerics::kF16, static_cast<numerics::Rounding>(rounding % 4));
}
inline uint32_t f64_to_bf16(double a, uint32_t rounding) {
  return narrow(a, numerics::kBf16, static_cast<numerics::Rounding>(rounding % 4));
}

inline float e4m3_to_f32(uint32_t a) { return widen(a, numerics::kE4M3); }
inline float e5m2_to_f32(uint32_t a) { return widen(a, numerics::kE5M2); }
inline uint32_t f32_to_e4m3(float a) {
  return narrow(a, numerics::kE4M3, numerics::Rounding::NearestEven);
}
inline uint32_t f32_to_e5m2(float a) {
  return narrow(a, numerics::kE5M2, numerics::Rounding::NearestEven);
}

/// To e2m1, e2m3 or e3m2, chosen by `mantissa_bits`. NaN gives the largest value.
inline uint32_t f32_to_sub_byte(float a, uint32_t mantissa_bits) {
  using namespace numerics;
  const Format format = mantissa_bits == 1 ? kE2M1 : mantissa_bits == 3 ? kE2M3 : kE3M2;
  return narrow(a, format, Rounding::NearestEven);
}

}  // namespace softwarp::ir::semantics
