// Sweeps the floats against libm's double precision. SWEEP_STRIDE=1 visits every one of them.
// The bounds are those of the PTX manual, or tighter.

#include "numerics/approximate.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace softwarp::numerics {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kTiny = std::numeric_limits<float>::denorm_min();
constexpr double kPi = std::numbers::pi;

/// Checks `error`, which is in units of the bound, for the floats from `low` to `high`.
template <class Error>
void sweep(float low, float high, Error error) {
  const char* setting = std::getenv("SWEEP_STRIDE");
  const uint64_t stride = setting ? std::max(std::strtoull(setting, nullptr, 10), 1ULL) : 1021;
  double worst = 0;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += stride) {
    const auto x = std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (!(x >= low && x <= high)) continue;
    const double found = error(x);
    if (!(found <= 1)) FAIL() << "at " << std::hexfloat << x << std::defaultfloat << ": " << found;
    worst = std::max(worst, found);
  }
  EXPECT_GT(worst, 0) << "the sweep met no number with an error";
  std::cout << "from " << low << " to " << high << ": " << worst << " of the bound\n";
}

/// The expected bits, where every NaN counts as the same.
void expect_exact(float (*function)(float), std::initializer_list<std::pair<float, float>> cases) {
  for (const auto& [x, expected] : cases) {
    const float actual = function(x);
    const bool same = std::bit_cast<uint32_t>(actual) == std::bit_cast<uint32_t>(expected);
    EXPECT_TRUE(std::isnan(expected) ? std::isnan(actual) : same) << x << " gives " << actual;
  }
}

TEST(Exp2, IsWithinOneUlpAndAQuarter) {
  sweep(-kInfinity, std::nextafter(128.0F, 0.0F), [](float x) {
    const double exact = std::exp2(double{x});
    const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
    return std::fabs(approximate_exp2(x) - exact) / (1.25 * ulp);
  });
}

TEST(Exp2, OverflowsFrom128) {
  sweep(128, kInfinity, [](float x) { return approximate_exp2(x) == kInfinity ? 1 : 2; });
}

TEST(Exp2, HitsTheSpecialValues) {
  expect_exact(approximate_exp2, {{-kInfinity, 0}, {-1e30F, 0}, {-151, 0}, {-0.0F, 1}, {0, 1}});
  expect_exact(approximate_exp2, {{kTiny, 1}, {128, kInfinity}, {kInfinity, kInfinity}});
}

TEST(Log2, IsWithinTheAbsoluteBoundNearOneAndTheRelativeOneElsewhere) {
  sweep(kTiny, std::numeric_limits<float>::max(), [](float x) {
    const double exact = std::log2(double{x});
    return std::fabs(approximate_log2(x) - exact) / (0x1p-22 * std::max(std::fabs(exact), 1.0));
  });
}

TEST(Log2, HitsTheSpecialValues) {
  expect_exact(approximate_log2, {{-0.0F, -kInfinity}, {0, -kInfinity}, {kInfinity, kInfinity}});
  expect_exact(approximate_log2, {{-kInfinity, kNan}, {-1, kNan}, {-kTiny, kNan}});
}

TEST(Exp2AndLog2, AreExactAtPowersOfTwo) {
  for (int n = -149; n <= 127; ++n) {
    expect_exact(approximate_exp2, {{static_cast<float>(n), std::ldexp(1.0F, n)}});
    expect_exact(approximate_log2, {{std::ldexp(1.0F, n), static_cast<float>(n)}});
  }
}

TEST(Sin, IsWithinTheAbsoluteBoundFarBeyondTheManualsRange) {
  sweep(-1e4 * kPi, 1e4 * kPi,
        [](float x) { return std::fabs(approximate_sin(x) - std::sin(double{x})) / 0x1p-22; });
}

TEST(Cos, IsWithinTheAbsoluteBoundFarBeyondTheManualsRange) {
  sweep(-1e4 * kPi, 1e4 * kPi,
        [](float x) { return std::fabs(approximate_cos(x) - std::cos(double{x})) / 0x1p-22; });
}

TEST(SinAndCos, NeverExceedOne) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  sweep(-kLargest, kLargest, [](float x) { return std::fabs(approximate_sin(x)); });
  sweep(-kLargest, kLargest, [](float x) { return std::fabs(approximate_cos(x)); });
}

TEST(SinAndCos, HitTheSpecialValues) {
  expect_exact(approximate_sin, {{-0.0F, -0.0F}, {0, 0}, {kInfinity, kNan}, {-kInfinity, kNan}});
  expect_exact(approximate_cos, {{-0.0F, 1}, {0, 1}, {kInfinity, kNan}, {-kInfinity, kNan}});
}

TEST(Tanh, IsWithinTheRelativeBoundAndNeverExceedsOne) {
  sweep(-kInfinity, kInfinity, [](float x) {
    const double exact = std::tanh(double{x});
    const float actual = approximate_tanh(x);
    if (std::fabs(actual) > 1) return double{kInfinity};
    return actual == exact ? 0 : std::fabs(actual / exact - 1) / 0x1p-17;
  });
}

TEST(Tanh, HitsTheSpecialValues) {
  expect_exact(approximate_tanh, {{-kInfinity, -1}, {-10, -1}, {10, 1}, {kInfinity, 1}});
  expect_exact(approximate_tanh, {{-0.0F, -0.0F}, {0, 0}, {kTiny, kTiny}, {-kTiny, -kTiny}});
}

TEST(EveryFunction, GivesNanForNan) {
  for (const uint32_t bits : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xff800155U, 0xffffffffU}) {
    for (const auto function :
         {approximate_exp2, approximate_log2, approximate_sin, approximate_cos, approximate_tanh}) {
      expect_exact(function, {{std::bit_cast<float>(bits), kNan}});
    }
  }
}

}  // namespace
}  // namespace softwarp::numerics
