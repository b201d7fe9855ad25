#pragma once

#include <array>
#include <random>
#include <utility>
#include <vector>

#include "ir/assumptions.h"
#include "ir/builder.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {

/// The ordered kernel that `write(builder)` emits.
template <class Write>
Kernel make_kernel(Write write) {
  Kernel kernel;
  Function function;
  Builder builder(function, kernel.registers);
  write(builder);
  builder.terminate({.op = Op::Exit});
  order_blocks(function, kernel.registers);
  kernel.blocks = std::move(function.blocks);
  verify(kernel);
  return kernel;
}

/// Emits `do body(); while (++counter < trips)`. The body gets the counter.
template <class Body>
void emit_loop(Builder& b, Argument trips, Body body) {
  const Term counter = b.add_register(Type::B32);
  b.assign(counter, 0);
  const BlockId top = b.add_block();
  const BlockId end = b.add_block();
  b.jump(top);
  b.move_to(top);
  body(counter, end);
  b.assign(counter, counter + 1);
  b.terminate({.op = Op::Branch, .operands = {below(counter, trips).value}}, {top, end});
  b.move_to(end);
}

inline void emit_barrier(Builder& b) {
  b.emit({.op = Op::BarrierSync, .operands = {b.word(0).value, b.word(0).value}});
}

inline Dim3 random_block(std::mt19937& random) {
  constexpr std::array<Dim3, 8> kBlocks{{{64, 1, 1},
                                         {32, 1, 1},
                                         {7, 1, 1},
                                         {70, 1, 1},
                                         {16, 4, 1},
                                         {10, 7, 1},
                                         {1, 40, 1},
                                         {3, 5, 5}}};
  return kBlocks[random() % kBlocks.size()];
}

/// Nested branches and loops with breaks, exits and barriers, around integer arithmetic on a few
/// variables. Stores show their values.
class RandomKernel {
 public:
  static Kernel make(std::mt19937& random) {
    return make_kernel([&](Builder& b) { RandomKernel(b, random).statements(0, 0); });
  }

 private:
  RandomKernel(Builder& builder, std::mt19937& random) : b_(builder), random_(random) {
    for (int i = 0; i < 4; ++i) {
      const Term variable = b_.add_register(Type::B32);
      b_.assign(variable, source());
      variables_.push_back(variable);
    }
  }

  Term source() {
    using enum SpecialRegister;
    constexpr std::array kSources{ThreadX, ThreadY, Warp, BlockX, BlockX, BlockSizeX};
    return b_.special(kSources[random_() % kSources.size()]);
  }
  Term variable() { return variables_[random_() % variables_.size()]; }
  Term operand() { return random_() % 3 == 0 ? source() : variable(); }

  void branch_to(BlockId target) {
    const Term value = operand();
    const Term taken = random_() % 2 == 0 ? below(value, random_() % 40) : equal(value & 1, 0);
    const BlockId next = b_.add_block();
    b_.terminate({.op = Op::Branch, .operands = {taken.value}}, {target, next});
    b_.move_to(next);
  }

  /// `way_out` ends the innermost loop, or is 0.
  void statements(int depth, BlockId way_out) {
    for (uint32_t count = depth == 0 ? 8 : 1 + random_() % 3; count != 0; --count) {
      switch (random_() % (depth < 3 ? 12 : 7)) {
        case 0: b_.store(Space::Shared, b_.word(0), 0, variable()); break;
        case 1: emit_barrier(b_); break;
        case 2:
          if (way_out != 0) branch_to(way_out);
          break;
        case 7:
        case 8:
        case 9: conditional(depth, way_out); break;
        case 10:
        case 11: loop(depth); break;
        default: assignment();
      }
    }
    b_.store(Space::Shared, b_.word(0), 0, variable());
  }

  void assignment() {
    constexpr std::array kOps{Op::Add, Op::Add, Op::Sub, Op::Mul, Op::And, Op::ShrU, Op::MinS};
    const Term first = operand();
    const Term second = random_() % 2 == 0 ? operand() : b_.word(random_() % 9);
    const Term result = apply(kOps[random_() % kOps.size()], first, second);
    b_.assign(variable(), result);
  }

  void conditional(int depth, BlockId way_out) {
    const BlockId join = b_.add_block();
    branch_to(join);
    statements(depth + 1, way_out);
    if (random_() % 6 == 0) {
      b_.terminate({.op = Op::Exit});
    } else {
      b_.jump(join);
    }
    b_.move_to(join);
  }

  void loop(int depth) {
    const Term trips = random_() % 3 == 0 ? b_.word(3) : operand() & 3;
    emit_loop(b_, trips, [&](Term counter, BlockId end) {
      if (random_() % 2 == 0) b_.assign(variable(), counter);
      statements(depth + 1, end);
    });
  }

  Builder& b_;
  std::mt19937& random_;
  std::vector<Term> variables_;
};

}  // namespace softwarp::ir
