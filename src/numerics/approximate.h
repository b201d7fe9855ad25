#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

/// The functions behind PTX's .approx instructions: truncated series in double precision, well
/// within the manual's error bounds. They have no branches or calls, so they vectorise, and give
/// the same bits on every CPU.
namespace softwarp::numerics {

/// c0 + x * (c1 + x * ...)
template <class... Rest>
double polynomial(double x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return first + x * polynomial(x, rest...);
  }
}

/// Adding this to a number below 2^51 rounds it to an integer, which is then in the low bits.
inline constexpr double kIntegerShift = 0x1.8p52;

inline double exp2_series(double x) {
  x = x < -200 ? -200 : x;
  x = x > 200 ? 200 : x;
  const double shifted = x + kIntegerShift;
  const double r = (x - (shifted - kIntegerShift)) * std::numbers::ln2;
  const auto scale = std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
  return scale * polynomial(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040);
}

/// sin(2 pi turns)
inline double sine_of_turns(double turns) {
  const double r = turns - std::rint(turns);
  const double x = 2 * std::numbers::pi * (std::fabs(r) > 0.25 ? std::copysign(0.5, r) - r : r);
  return x * polynomial(x * x, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800,
                        1. / 6227020800);
}

inline float approximate_exp2(float x) { return static_cast<float>(exp2_series(x)); }

inline float approximate_log2(float x) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr auto kRootHalf = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  // x = m * 2^exponent, with m between sqrt(1/2) and sqrt(2).
  const uint64_t offset = std::bit_cast<uint64_t>(double{x}) - kRootHalf;
  const int32_t exponent = static_cast<int32_t>(offset >> 32) >> 20;
  const auto m = std::bit_cast<double>(offset % (1ULL << 52) + kRootHalf);
  const double s = (m - 1) / (m + 1);
  const double log = 2 * s * polynomial(s * s, 1, 1. / 3, 1. / 5, 1. / 7, 1. / 9);
  auto result = static_cast<float>(exponent + log * std::numbers::log2e);
  result = x < kInfinity ? result : x;
  result = x == 0 ? -kInfinity : result;
  return x < 0 ? std::numeric_limits<float>::quiet_NaN() : result;
}

inline float approximate_sin(float x) {
  const auto result = static_cast<float>(sine_of_turns(x * (std::numbers::inv_pi / 2)));
  return x == 0 ? x : result;
}

inline float approximate_cos(float x) {
  return static_cast<float>(sine_of_turns(x * (std::numbers::inv_pi / 2) + 0.25));
}

inline float approximate_tanh(float x) {
  const double e = exp2_series(x * (2 * std::numbers::log2e));
  const auto result = static_cast<float>((e - 1) / (e + 1));
  return std::fabs(x) < 0x1p-13F ? x : result;
}

}  // namespace softwarp::numerics
