#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "numerics/approximate.h"

/// Floating-point operations, for one lane; F is float or double. Each rounds in the thread's
/// current mode, which the engine sets from the instruction.
///
/// The engine applies canonical() to every result of type float. No function looks at which NaN an
/// operand of type float is, so compiled code can put that off until something else reads the bits.
namespace softwarp::ir::semantics {

/// The word that holds a T in a register.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

/// A GPU's single-precision arithmetic has one NaN; double precision passes payloads on.
inline constexpr uint32_t kCanonicalNan = 0x7fffffff;

template <class T>
T canonical(T a) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(a) ? std::bit_cast<float>(kCanonicalNan) : a;
  }
  return a;
}

template <class F>
Word<F> flush(Word<F> bits) {
  constexpr auto kExponent = std::bit_cast<Word<F>>(std::numeric_limits<F>::infinity());
  return (bits & kExponent) == 0 ? bits & std::bit_cast<Word<F>>(-F{0}) : bits;
}

// clang-format off
template <class F> F float_add(F a, F b) { return a + b; }
template <class F> F float_sub(F a, F b) { return a - b; }
template <class F> F float_mul(F a, F b) { return a * b; }
template <class F> F float_div(F a, F b) { return a / b; }
template <class F> F fma(F a, F b, F c) { return std::fma(a, b, c); }
template <class F> F sqrt(F a) { return std::sqrt(a); }
template <class F> F rsqrt(F a) { return 1 / std::sqrt(a); }
template <class F> F round_nearest(F a) { return std::rint(a); }
template <class F> F round_to_zero(F a) { return std::trunc(a); }
template <class F> F round_down(F a) { return std::floor(a); }
template <class F> F round_up(F a) { return std::ceil(a); }
template <class F> bool float_equal(F a, F b) { return a == b; }
template <class F> bool float_less(F a, F b) { return a < b; }
template <class F> bool float_less_equal(F a, F b) { return a <= b; }
template <class F> bool unordered(F a, F b) { return std::isunordered(a, b); }
// clang-format on

/// .sat: clamps to [+0, 1], and NaN gives +0.
template <class F>
F saturate(F a) {
  const F capped = a > 1 ? F{1} : a;
  return a > 0 ? capped : F{0};
}

/// If one operand is a NaN, the result is the other. -0 is less than +0.
template <class F>
F float_min(F a, F b) {
  const auto either = std::bit_cast<F>(std::bit_cast<Word<F>>(a) | std::bit_cast<Word<F>>(b));
  F result = a < b ? a : b;
  result = a == b ? either : result;
  return std::isnan(b) ? a : result;
}

template <class F>
F float_max(F a, F b) {
  const auto both = std::bit_cast<F>(std::bit_cast<Word<F>>(a) & std::bit_cast<Word<F>>(b));
  F result = a > b ? a : b;
  result = a == b ? both : result;
  return std::isnan(b) ? a : result;
}

inline float exp2(float a) { return numerics::approximate_exp2(a); }
inline float log2(float a) { return numerics::approximate_log2(a); }
inline float sin(float a) { return numerics::approximate_sin(a); }
inline float cos(float a) { return numerics::approximate_cos(a); }
inline float tanh(float a) { return numerics::approximate_tanh(a); }

/// div.approx multiplies by a reciprocal, which is zero for a divisor above 2^126.
inline float div_approximate(float a, float b) {
  const float quotient = a / b;
  const float vanished = a * std::copysign(0.0F, b);
  return std::fabs(b) > 0x1p126F ? vanished : quotient;
}

/// a * b + c, with an inexact result rounded to the odd neighbour. Rounding that to fp16 or bf16
/// gives what a single rounding of the exact value would.
inline float fma_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  const double part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);
  const auto nearest = static_cast<float>(sum);
  const auto bits = std::bit_cast<uint32_t>(nearest);
  // Positive if the exact value is further from zero than `nearest`; NaN for infinite inputs.
  const double excess = ((sum - nearest) + lost) * std::copysign(1.0, sum);
  const uint32_t outward = excess > 0 ? bits | 1 : bits;
  return std::bit_cast<float>(excess < 0 ? (bits - 1) | 1 : outward);
}

/// The same for operands that are fp16 numbers, whose product is exact in f32.
inline float f16_fma_to_odd(float a, float b, float c) {
  const float product = a * b;
  const float sum = product + c;
  const float part = sum - product;
  const float excess = ((product - (sum - part)) + (c - part)) * std::copysign(1.0F, sum);
  const auto bits = std::bit_cast<uint32_t>(sum);
  const uint32_t outward = excess > 0 ? bits | 1 : bits;
  return std::bit_cast<float>(excess < 0 ? (bits - 1) | 1 : outward);
}

}  // namespace softwarp::ir::semantics
