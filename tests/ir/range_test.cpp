#include "ir/analysis/range.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

/// What the analysis claims, beside a number that it must hold for.
struct Sample {
  Range range;
  uint64_t bits;
};

std::vector<Sample> starting_values(std::mt19937_64& random) {
  std::vector<Sample> samples;
  for (const Type type : {Type::B32, Type::B64}) {
    const uint64_t mask = low_mask(bits_of(type));
    for (const uint64_t bits :
         {0UL, 1UL, 2UL, 5UL, 8UL, 31UL, 32UL, 255UL, mask, mask - 31, mask / 2 + 1})
      samples.push_back({Range::exactly(type, bits), bits});
    for (const uint64_t centre : {uint64_t{0}, mask / 2, random()})
      samples.push_back({Range::any(type), (centre + random() % 80 - 40) & mask});
    samples.push_back({Range::between(type, 0, 1023), random() % 1024});
    samples.push_back({Range::between(type, -9, 9), (random() % 19 - 9) & mask});
  }
  samples.push_back({Range::any(Type::Pred), random() % 2});
  return samples;
}

TEST(Range, HoldsForTheValuesThatOperationsGive) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 4000; ++round) {
    std::vector<Sample> samples = starting_values(random);
    const auto pick = [&](Type type) {
      while (true) {
        const Sample& sample = samples[random() % samples.size()];
        if (sample.range.type == type) return sample;
      }
    };
    for (int step = 0; step < 80; ++step) {
      const auto op = static_cast<Op>(random() % static_cast<int>(Op::PermuteBytes));
      const LaneOpInfo info = lane_op_info(op, random() % 2 == 0 ? Type::B32 : Type::B64);
      std::array<Sample, 3> x{};
      std::vector<Range> ranges(info.arity);
      for (size_t i = 0; i < info.arity; ++i) {
        x[i] = pick(info.operands[i]);
        ranges[i] = x[i].range;
      }
      const Sample result{apply_to_ranges(op, ranges),
                          info.evaluate(x[0].bits, x[1].bits, x[2].bits)};
      ASSERT_TRUE(result.range.includes(result.bits)) << "round " << round << ", step " << step;
      const Sample other = pick(info.result);
      const Range either = join(result.range, other.range);
      ASSERT_TRUE(either.includes(result.bits) && either.includes(other.bits));
      if (!info.uses_floats)
        samples.push_back(step % 4 == 0 ? Sample{either, result.bits} : result);
    }
  }
}

}  // namespace
}  // namespace softwarp::ir
