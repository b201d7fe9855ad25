#include "ir/analysis/shape.h"

#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "ir/analysis/shape_rules.h"
#include "ir/random_kernel.h"
#include "ir/simulation.h"

namespace softwarp::ir {
namespace {

using Rule = Inference::Rule;
using Scope = Shape::Scope;

TEST(ThreadTables, KeepOneObjectForValuesThatDifferByAConstant) {
  ThreadTables tables;
  const ThreadTable* table = tables.intern(Type::B32, {5, 9, 1});
  EXPECT_EQ(table->values, (std::vector<int64_t>{0, 4, -4}));
  EXPECT_EQ(tables.intern(Type::B32, {INT32_MAX, INT32_MIN + 3, INT32_MAX - 4}), table);
  EXPECT_NE(tables.intern(Type::B64, {5, 9, 1}), table);
  EXPECT_EQ(tables.intern(Type::B32, {7, 7, 7}), nullptr);
}

TEST(ThreadTables, GiveTheExtentsOfAnySetOfThreads) {
  std::mt19937 random(1);
  ThreadTables tables;
  for (int round = 0; round < 100; ++round) {
    std::vector<int64_t> values(33 + random() % 100);
    ThreadSet threads{};
    std::map<uint32_t, std::set<int64_t>> by_warp;
    std::set<int64_t> all;
    for (uint32_t thread = 0; thread < values.size(); ++thread) {
      values[thread] = static_cast<int64_t>(random() % 1000) * 8;
      if (thread != 32 && random() % 4 != 0) continue;
      threads[thread / 32] |= 1U << thread % 32;
      by_warp[thread / 32].insert(values[thread] - values[0]);
      all.insert(values[thread] - values[0]);
    }
    const ThreadTable* table = tables.intern(Type::B64, values);
    for (uint32_t thread = 0; thread < values.size(); ++thread) {
      const int64_t start = values[thread - thread % 32];
      ASSERT_TRUE(table->range.includes(values[thread] - values[0]));
      ASSERT_TRUE(table->warp_starts.includes(start - values[0]));
      ASSERT_EQ(offset_at(table->within_warps, thread), values[thread] - start);
    }
    uint64_t widest = 0;
    for (const auto& [warp, own] : by_warp) {
      ASSERT_EQ(extent_in_warp(table, threads, warp).least, *own.begin());
      ASSERT_EQ(extent_in_warp(table, threads, warp).most, *own.rbegin());
      widest = std::max<uint64_t>(widest, *own.rbegin() - *own.begin());
    }
    ASSERT_EQ(widest_span(table, threads), widest);
    ASSERT_EQ(extent_in_block(table, threads).least, *all.begin());
    ASSERT_EQ(extent_in_block(table, threads).most, *all.rbegin());
  }
}

/// What the analysis claims, beside the values that it must hold for.
struct Sample {
  Shape shape;
  ThreadValues values;
};

/// Applies operations both to shapes and to the values of some threads of a random block.
class Expressions {
 public:
  explicit Expressions(std::mt19937& random)
      : random_(random), rules_({.block = random_block(random), .small_grid = true}) {
    const Dim3 block = rules_.assumptions().block;
    const uint32_t first = random() % 2 == 0 ? 0 : random() % block.volume();
    for (uint32_t thread = first; thread < block.volume(); ++thread) {
      threads_[thread / 32] |= 1U << thread % 32;
    }
    using enum SpecialRegister;
    const uint32_t block_x = random() % 1000;
    for (const auto which : {ThreadX, ThreadX, ThreadY, ThreadZ, Lane, Warp, BlockX, BlockX}) {
      const Instruction special{
          .op = Op::Special, .results = {Value{}}, .immediate = static_cast<int64_t>(which)};
      add(rules_.apply(special, {}, {threads_, true}).shape,
          [&](uint32_t thread) { return special_value(which, block, block_x, thread); });
    }
    for (const Type type : {Type::B32, Type::B64}) {
      const uint64_t mask = low_mask(bits_of(type));
      for (const uint64_t bits : {1UL, 3UL, 5UL, 7UL, 64UL, 255UL, mask, mask - 127})
        add(Shape::of(Value::constant(type, bits)), [&](uint32_t) { return bits; });
      // These wrap around when a thread's index is added.
      for (const uint64_t bits : {mask - random() % 60, mask / 2 - random() % 60})
        add(Shape::any(type, Scope::Block), [&](uint32_t) { return bits; });
      add(Shape::any(type, Scope::Warp), [&](uint32_t thread) { return mask - thread / 32 * 9; });
    }
    add(Shape::any(Type::Pred, Scope::Warp), [](uint32_t thread) { return thread / 32 % 2; });
    add(Shape::any(Type::Pred, Scope::Varying), [](uint32_t thread) { return thread % 3 % 2; });
  }

  const Sample& pick(Type type) {
    while (true) {
      const Sample& sample = samples_[random_() % samples_.size()];
      if (sample.shape.type() == type) return sample;
    }
  }

  /// The result is kept for later operations.
  std::pair<const Sample&, Rule> apply(Op op, Type type) {
    const LaneOpInfo info = lane_op_info(op, type);
    std::vector<const Sample*> x;
    std::vector<Shape> shapes;
    shapes.reserve(info.arity);
    for (size_t i = 0; i < info.arity; ++i)
      shapes.push_back(x.emplace_back(&pick(info.operands[i]))->shape);
    x.resize(3, x[0]);
    const Inference inference = rules_.apply({.op = op}, shapes, {threads_, random_() % 2 == 0});
    const auto value = [&](uint32_t t) {
      return info.evaluate(x[0]->values.at(t), x[1]->values.at(t), x[2]->values.at(t));
    };
    return {add(inference.shape, value), inference.rule};
  }

  void drop_last() { samples_.pop_back(); }

 private:
  template <class Function>
  const Sample& add(const Shape& shape, Function value) {
    Sample& sample = samples_.emplace_back(Sample{shape, {}});
    for (uint32_t warp = 0; warp < rules_.warps(); ++warp)
      for_each_thread(threads_, warp, [&](uint32_t t) { sample.values[t] = value(t); });
    return sample;
  }

  std::mt19937& random_;
  ShapeRules rules_;
  ThreadSet threads_{};
  std::deque<Sample> samples_;
};

Op random_op(std::mt19937& random) {
  using enum Op;
  constexpr std::array kUsual{Add, Add,  Add,    Sub,        Mad,        Shl,     And,
                              Or,  ShrS, Select, ZeroExtend, SignExtend, LowWord, MulWideS};
  return random() % 2 == 0 ? kUsual[random() % kUsual.size()]
                           : static_cast<Op>(random() % static_cast<int>(PermuteBytes));
}

TEST(ShapeRules, WhatIsNotGuessedHoldsForEveryThread) {
  std::mt19937 random(1);
  std::set<Rule> rules;
  for (int round = 0; round < 60; ++round) {
    Expressions expressions(random);
    for (int step = 0; step < 150; ++step) {
      const Op op = random_op(random);
      const auto [result, rule] = expressions.apply(op, random() % 4 == 0 ? Type::B64 : Type::B32);
      rules.insert(rule);
      ASSERT_TRUE(describes(result.shape, result.values)) << round << ", " << step;
      const Sample& other = expressions.pick(result.shape.type());
      const Shape either = join(result.shape, other.shape);
      ASSERT_TRUE(describes(either, result.values) && describes(either, other.values))
          << round << ", " << step;
      // Little follows from a value that varies.
      if (result.shape.varies() && step % 8 != 0) expressions.drop_last();
    }
  }
  EXPECT_EQ(rules.size(), static_cast<size_t>(Rule::SelectedAlike) + 1);
}

}  // namespace
}  // namespace softwarp::ir
