#include "ir/analysis/parameters.h"

#include <gtest/gtest.h>

#include "ir/random_kernel.h"

namespace softwarp::ir {
namespace {

/// The uses in a kernel that `write(builder, parameter, thread)` emits. The parameter is at 8.
template <class Write>
std::vector<ParameterUse> uses_in(Write write) {
  return find_shaping_parameters(make_kernel([&](Builder& b) {
    const Term parameter = b.load(Space::Param, b.word(0), 8, Type::B32);
    write(b, parameter, b.special(SpecialRegister::ThreadY));
  }));
}

Term read(Term address) { return address.builder->load(Space::Shared, address, 0, Type::B32); }

TEST(ShapingParameters, IncludePitchesAndDivisorsOfAThreadsIndex) {
  for (const Op op : {Op::Mul, Op::DivU, Op::Shl, Op::And}) {
    const auto uses = uses_in(
        [&](Builder&, Term parameter, Term thread) { read(apply(op, thread + 1, parameter + 2)); });
    ASSERT_EQ(uses.size(), 1U);
    EXPECT_EQ(uses[0].offset, 8U);
    EXPECT_EQ(uses[0].bytes, 4U);
    EXPECT_GE(uses[0].limit, 1 << 20);
  }
}

TEST(ShapingParameters, IncludeOnlySmallTripCounts) {
  const auto uses = uses_in(
      [](Builder& b, Term parameter, Term) { emit_loop(b, parameter, [](Term, BlockId) {}); });
  ASSERT_EQ(uses.size(), 1U);
  EXPECT_EQ(uses[0].offset, 8U);
  EXPECT_LT(uses[0].limit, 100);
}

TEST(ShapingParameters, LeaveOutWhatGivesNoAddressAShape) {
  const auto offset = [](Builder&, Term parameter, Term thread) { read(thread + parameter); };
  const auto factor_of_a_value = [](Builder& b, Term parameter, Term thread) {
    b.store(Space::Shared, thread, 0, thread * parameter);
  };
  const auto factor_of_data = [](Builder&, Term parameter, Term thread) {
    read((read(thread) + thread) * parameter);
  };
  const auto factor_of_the_block = [](Builder& b, Term parameter, Term thread) {
    read(b.special(SpecialRegister::BlockX) * parameter + thread);
  };
  EXPECT_TRUE(uses_in(offset).empty());
  EXPECT_TRUE(uses_in(factor_of_a_value).empty());
  EXPECT_TRUE(uses_in(factor_of_data).empty());
  EXPECT_TRUE(uses_in(factor_of_the_block).empty());
}

}  // namespace
}  // namespace softwarp::ir
