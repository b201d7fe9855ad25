#include "ir/analysis/affine_form.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

using Lanes = std::array<uint32_t, kWarpSize>;

/// What the analysis claims, beside the values that it must hold for.
struct Sample {
  AffineForm form;
  Lanes lanes;
};

bool fits(const Sample& sample, uint32_t row_lanes) {
  const auto& [form, lanes] = sample;
  for (uint32_t l = 0; l < kWarpSize; ++l) {
    const auto number = static_cast<int32_t>(lanes[l]);
    if (number < form.low || number > form.high) return false;
    if (form.varies) continue;
    const uint32_t base = lanes[form.per_row ? l / row_lanes * row_lanes : 0];
    if (lanes[l] != base + form.offsets[l] || base % (1ULL << form.known_bits) != form.residue)
      return false;
  }
  return true;
}

template <class Function>
Lanes tabulate(Function function) {
  Lanes lanes{};
  for (uint32_t l = 0; l < kWarpSize; ++l) lanes[l] = function(l);
  return lanes;
}

/// %tid.x in one of the eight warps of a block of 256.
Sample thread_id(uint32_t warp) {
  const auto of = [](uint32_t w) {
    return tabulate([=](uint32_t l) { return w * kWarpSize + l; });
  };
  AffineForm form = AffineForm::exactly(of(0));
  for (uint32_t w = 1; w < 8; ++w) form = join(form, AffineForm::exactly(of(w)), kWarpSize);
  return {form, of(warp)};
}

std::vector<Sample> starting_values(std::mt19937& random, uint32_t row_lanes) {
  std::vector<Sample> samples{thread_id(random() % 8), thread_id(random() % 8)};
  for (const Lanes& lanes : {tabulate([=](uint32_t l) { return l % row_lanes; }),
                             tabulate([=](uint32_t l) { return l / row_lanes; })}) {
    samples.push_back({AffineForm::exactly(lanes), lanes});
  }
  for (const uint32_t constant :
       {0U, 1U, 2U, 4U, 5U, 15U, 31U, 32U, 64U, 96U, ~0U, ~31U, 1U << 31}) {
    samples.push_back(
        {AffineForm::exactly(constant), tabulate([=](uint32_t) { return constant; })});
  }
  for (const uint32_t centre : {0U, 1U << 31, static_cast<uint32_t>(random())}) {
    const uint32_t unknown = centre + random() % 80 - 40;
    samples.push_back({AffineForm(), tabulate([=](uint32_t) { return unknown; })});
  }
  return samples;
}

TEST(AffineForm, EveryClaimHoldsForTheValuesThatOperationsGive) {
  using enum Op;
  constexpr std::array kOps{Add,  Sub,  Mul,  Mad,   And,   Or,         Xor,        Shl,  ShrU,
                            ShrS, MinS, MaxU, LessU, LessS, LessEqualU, LessEqualS, Equal};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    const uint32_t row_lanes = 8U << random() % 3;
    std::vector<Sample> samples = starting_values(random, row_lanes);
    const auto pick = [&] { return samples[random() % samples.size()]; };
    for (int step = 0; step < 40; ++step) {
      const Op op = kOps[random() % kOps.size()];
      const LaneOpInfo info = lane_op_info(op, Type::B32);
      const std::array x{pick(), pick(), pick()};
      const std::array forms{x[0].form, x[1].form, x[2].form};
      const Sample result{apply_to_forms(op, std::span(forms).first(info.arity), row_lanes),
                          tabulate([&](uint32_t l) {
                            return static_cast<uint32_t>(
                                info.evaluate(x[0].lanes[l], x[1].lanes[l], x[2].lanes[l]));
                          })};
      ASSERT_TRUE(fits(result, row_lanes)) << "round " << round << ", step " << step;
      const Sample merged{join(result.form, x[0].form, row_lanes),
                          random() % 2 != 0 ? result.lanes : x[0].lanes};
      ASSERT_TRUE(fits(merged, row_lanes)) << "round " << round << ", join " << step;
      if (info.result == Type::B32) samples.push_back(step % 4 == 0 ? merged : result);
    }
  }
}

AffineForm with_constant(Op op, const AffineForm& form, uint32_t constant) {
  return apply_to_forms(op, std::array{form, AffineForm::exactly(constant)}, kWarpSize);
}

TEST(AffineForm, FindsTheWarpAndTheLaneInAThreadNumber) {
  const AffineForm id = thread_id(0).form;
  EXPECT_TRUE(with_constant(Op::ShrU, id, 5).is_uniform());
  EXPECT_EQ(with_constant(Op::And, id, 31), AffineForm::exactly(thread_id(0).lanes));
  EXPECT_TRUE(with_constant(Op::LessU, id, 64).is_uniform());
  EXPECT_FALSE(with_constant(Op::LessU, id, 48).is_uniform());
}

}  // namespace
}  // namespace softwarp::ir
