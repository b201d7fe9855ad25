#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

/// The functions behind PTX's .approx instructions, in single precision and rounding to nearest.
/// They have no branches, loops or tables, so they vectorise, and give the same bits on every CPU.
/// scripts/fit_approximations.py prints the coefficients; tests/numerics has the error bounds.
namespace softwarp::numerics {

/// c0 + x * (c1 + x * ...)
template <class... Rest>
inline float polynomial(float x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return std::fma(x, polynomial(x, rest...), first);
  }
}

/// Limits the magnitude of a number. A NaN stays a NaN.
inline float limit_to(float x, float limit) {
  const float capped = limit < x ? limit : x;
  return -limit > capped ? -limit : capped;
}

/// Adding this to a number below 2^22 rounds it to an integer, which is then in the low bits.
inline constexpr float kIntegerShift = 0x1.8p23F;

inline float approximate_exp2(float x) {
  // The integer part is applied as two factors, each with an exponent bias of 127, so that only the
  // last product can be subnormal or overflow.
  constexpr float kShift = kIntegerShift + 2 * 127;
  const float limited = limit_to(x, 252);
  const float shifted = limited + kShift;
  const float fraction = limited - (shifted - kShift);
  const auto exponents = std::bit_cast<uint32_t>(shifted);
  const uint32_t half = exponents >> 1;
  const float power = polynomial(fraction, 1.0F, 0.6931472F, 0.24022648F, 0.0555036F, 0.009618506F,
                                 0.0013390806F, 0.00015326463F);
  return power * std::bit_cast<float>(half << 23) * std::bit_cast<float>((exponents - half) << 23);
}

inline float approximate_log2(float x) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr auto kRootHalf = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const bool subnormal = x < std::numeric_limits<float>::min();
  const float normal = x * (subnormal ? 0x1p23F : 1.0F);
  // x = (1 + f) * 2^exponent, with 1 + f between sqrt(1/2) and sqrt(2).
  const uint32_t offset = std::bit_cast<uint32_t>(normal) - kRootHalf;
  const int32_t exponent = (static_cast<int32_t>(offset) >> 23) - (subnormal ? 23 : 0);
  const float f = std::bit_cast<float>((offset & 0x7fffffU) + kRootHalf) - 1;
  const float slope = polynomial(f, 1.4426949F, -0.721352F, 0.48092556F, -0.36026993F, 0.2870813F,
                                 -0.2485699F, 0.233998F, -0.14654727F);
  float result = std::fma(f, slope, static_cast<float>(exponent));
  result = x < kInfinity ? result : x;
  result = x == 0 ? -kInfinity : result;
  return x < 0 ? std::numeric_limits<float>::quiet_NaN() : result;
}

/// The nearest integer n to x / pi, plus kIntegerShift. Valid for |x| up to 2^22 pi.
inline float half_turns(float x) {
  return std::fma(x, std::numbers::inv_pi_v<float>, kIntegerShift);
}

/// x - n pi. Both parts of pi are positive, which keeps the sign of a zero.
inline float without_half_turns(float x, float turns) {
  constexpr float kHigh = 0x1.921fb4p1F;
  constexpr auto kLow = static_cast<float>(std::numbers::pi - kHigh);
  const float n = turns - kIntegerShift;
  return std::fma(n, -kLow, std::fma(n, -kHigh, x));
}

/// Each half turn negates a sine or a cosine.
inline float with_half_turns(float value, float turns) {
  const uint32_t sign = std::bit_cast<uint32_t>(turns) << 31;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(limit_to(value, 1)) ^ sign);
}

inline float approximate_sin(float x) {
  const float turns = half_turns(x);
  const float r = without_half_turns(x, turns);
  return with_half_turns(
      r * polynomial(r * r, 1.0F, -0.1666666F, 0.008333069F, -0.00019809778F, 2.606103e-06F),
      turns);
}

inline float approximate_cos(float x) {
  const float turns = half_turns(x);
  const float r = without_half_turns(x, turns);
  return with_half_turns(
      polynomial(r * r, 1.0F, -0.4999993F, 0.041663963F, -0.0013855709F, 2.3189034e-05F), turns);
}

inline float approximate_tanh(float x) {
  // At the limit the quotient is above 1, so larger numbers give 1 exactly.
  const float limited = limit_to(x, 9);
  const float square = limited * limited;
  const float numerator = polynomial(square, 1.0F, 0.12204549F, 0.0021877738F, 3.5081748e-06F);
  const float denominator = polynomial(square, 1.0F, 0.45536625F, 0.020660559F, 0.00013261396F);
  return limit_to(limited * numerator / denominator, 1);
}

}  // namespace softwarp::numerics
