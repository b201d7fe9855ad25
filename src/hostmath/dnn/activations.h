#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

/// Activation functions. The float versions have no calls and no branches, so that loops vectorise.
namespace softwarp::hostmath::dnn {

/// e^x - 1, to a few ulps. It saturates above e^88.
inline float exp_minus_one(float x) {
  x = x < -87.0F ? -87.0F : x;
  x = x > 88.0F ? 88.0F : x;
  constexpr float kRounder = 0x1.8p23F;  // Adding this rounds to an integer in the low bits.
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // x - n ln 2
  const float tail = 1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040));
  const float series = 0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * tail));
  const auto power = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  return power * (series * r * r + r) + (power - 1);
}

inline double exp_minus_one(double x) { return std::expm1(x); }

template <class T>
T sigmoid(T x) {
  return 1 / (2 + exp_minus_one(-x));
}

template <class T>
T hyperbolic_tangent(T x) {
  const T less_one = exp_minus_one(-2 * std::abs(x));
  return std::copysign(less_one / (less_one + 2), x);
}

}  // namespace softwarp::hostmath::dnn
