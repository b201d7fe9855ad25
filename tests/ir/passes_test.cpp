#include "ir/passes/passes.h"

#include <gtest/gtest.h>

#include "ir/plan/plan.h"
#include "ir/random_kernel.h"
#include "ir/simulation.h"

namespace softwarp::ir {
namespace {

std::vector<std::vector<uint64_t>> stored_values(const Kernel& kernel, Dim3 block) {
  Simulation simulation(kernel, block, 6);
  while (simulation.next() != Simulation::kExited) simulation.step();
  return simulation.stored;
}

TEST(Passes, KeepWhatEachThreadStores) {
  int peeled = 0;
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Kernel kernel = RandomKernel::make(random);
    const Dim3 block{4, 2, 1};
    const auto expected = stored_values(kernel, block);
    const size_t blocks = kernel.blocks.size();
    // With another block size, the trip counts are wrong.
    peel_loops(kernel, {.block = seed % 2 == 0 ? block : random_block(random)});
    peeled += kernel.blocks.size() > blocks ? 1 : 0;
    ASSERT_EQ(stored_values(kernel, block), expected);
    split_blocks(kernel);
    ASSERT_EQ(stored_values(kernel, block), expected);
    rename_registers(kernel);
    ASSERT_EQ(stored_values(kernel, block), expected);
  }
  EXPECT_GT(peeled, 20);
}

TEST(PeelLoops, EachIterationOfAShortLoopGetsAConstantCounter) {
  const Kernel kernel = make_kernel([](Builder& b) {
    emit_loop(b, b.load(Space::Param, b.word(0), 4, Type::B32),
              [&](Term counter, BlockId) { b.store(Space::Shared, b.word(0), 0, counter); });
  });
  const auto counters = [&](uint64_t trips) {
    const Plan plan(kernel, {.block = {}, .parameter_bytes = 8, .parameters = {{4, 4, trips}}},
                    false);
    std::vector<std::optional<uint64_t>> found;
    for (BlockId id = 0; id < plan.kernel().blocks.size(); ++id) {
      for (const Instruction& instruction : plan.kernel().blocks[id].instructions) {
        if (instruction.op == Op::Store && plan.divergence()[id].reached)
          found.push_back(plan.divergence().shape(instruction.operands[1].bits).constant());
      }
    }
    return found;
  };
  EXPECT_EQ(counters(3), (std::vector<std::optional<uint64_t>>{0, 1, 2}));
  EXPECT_EQ(counters(1000), (std::vector<std::optional<uint64_t>>{std::nullopt}));
}

TEST(SplitBlocks, ABarrierStartsABlockWithOnePredecessor) {
  int barriers = 0;
  for (int seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Kernel kernel = RandomKernel::make(random);
    split_blocks(kernel);
    std::vector<int> predecessors(kernel.blocks.size());
    for (const Block& block : kernel.blocks) {
      for (const BlockId next : block.successors) ++predecessors[next];
    }
    for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
      const std::vector<Instruction>& all = kernel.blocks[id].instructions;
      ASSERT_TRUE(std::none_of(all.begin() + 1, all.end(), is_syncthreads));
      if (!is_syncthreads(all[0])) continue;
      ASSERT_EQ(predecessors[id], 1);
      ++barriers;
    }
  }
  EXPECT_GT(barriers, 20);
}

TEST(RenameRegisters, WritesThatReachNoCommonReadGetRegistersOfTheirOwn) {
  Term reused;
  Kernel kernel = make_kernel([&](Builder& b) {
    reused = b.add_register(Type::B32);
    for (int web = 0; web < 2; ++web) {
      b.assign(reused, web);
      emit_loop(b, 5, [&](Term counter, BlockId) { b.assign(reused, reused + counter); });
      b.store(Space::Shared, b.word(0), 0, reused);
    }
  });
  // One for each web, and one for each loop's sum, which alone reaches the store but also merges.
  EXPECT_EQ(std::ranges::count(rename_registers(kernel), reused.value.bits), 2 + 2);
}

}  // namespace
}  // namespace softwarp::ir
