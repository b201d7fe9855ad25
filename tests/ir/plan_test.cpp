#include "ir/plan/plan.h"

#include <gtest/gtest.h>

#include <set>

#include "ir/analysis/cost.h"
#include "ir/random_kernel.h"
#include "ir/simulation.h"

namespace softwarp::ir {
namespace {

/// Checks one step, from `before` to `after`, of the threads [first, end).
void check_convergence(const Divergence::Convergence& claim, BlockId id,
                       const std::vector<BlockId>& before, const std::vector<BlockId>& after,
                       size_t first, size_t end) {
  std::set<BlockId> others;
  std::set<BlockId> destinations;
  for (size_t thread = first; thread < std::min(end, before.size()); ++thread) {
    if (before[thread] == id) {
      destinations.insert(after[thread]);
    } else {
      others.insert(before[thread]);
    }
  }
  if (destinations.empty()) return;
  EXPECT_TRUE(destinations.size() == 1 || claim.diverges);
  for (const BlockId other : others)
    EXPECT_TRUE(other == Simulation::kExited ? claim.some_exited : contains(claim.waiting, other));
}

void check_step(const Divergence& divergence, const Kernel& kernel, Simulation& simulation) {
  const BlockId id = simulation.next();
  const Divergence::BlockFacts& facts = divergence[id];
  ASSERT_TRUE(facts.reached);
  const std::vector<BlockId> before = simulation.places;
  std::map<uint32_t, ThreadValues> live;
  for (uint32_t thread = 0; thread < before.size(); ++thread) {
    if (before[thread] != id) continue;
    EXPECT_NE(facts.threads[thread / 32] >> thread % 32 & 1, 0U);
    for (const uint32_t number : divergence.live_in(id))
      live[number][thread] = simulation.read(kernel.registers[number], thread);
  }
  for (const auto& [number, values] : live)
    EXPECT_TRUE(describes(divergence.shape(number), values)) << "register " << number;

  const std::vector<ThreadValues> results = simulation.step();
  for (size_t i = 0; i < results.size(); ++i)
    EXPECT_TRUE(describes(facts.results[i].shape, results[i])) << "result " << i;
  check_convergence(facts.block, id, before, simulation.places, 0, before.size());
  for (size_t first = 0; first < before.size(); first += 32)
    check_convergence(facts.warp, id, before, simulation.places, first, first + 32);
}

TEST(Divergence, HoldsWhileRandomKernelsRun) {
  for (int seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const Dim3 block = random_block(random);
    const Plan plan(RandomKernel::make(random), {.block = block}, seed % 4 == 0);
    Simulation simulation(plan.kernel(), block, random() % 50);
    while (simulation.next() != Simulation::kExited) {
      const BlockId id = simulation.next();
      check_step(plan.divergence(), plan.kernel(), simulation);
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", block " << id;
    }
  }
}

TEST(Divergence, ACounterStaysUniformUnlessItIsReadAfterADivergentExit) {
  for (const bool read_after : {false, true}) {
    Term own;
    const Kernel kernel = make_kernel([&](Builder& b) {
      emit_loop(b, b.special(SpecialRegister::ThreadX),
                [&](Term counter, BlockId) { own = counter; });
      if (read_after) b.store(Space::Shared, b.word(0), 0, own);
    });
    ShapeRules rules({.block = {64, 1, 1}});
    EXPECT_EQ(Divergence(kernel, rules, false).shape(own.value.bits).varies(), read_after);
  }
}

TEST(Regions, AreEnteredOnlyAtTheirStartAndBeginAtEveryBarrier) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Dim3 shape = random_block(random);
    const Plan plan(RandomKernel::make(random), {.block = shape}, seed % 2 == 0);
    const Regions& regions = plan.regions();
    ASSERT_TRUE(regions.is_start(plan.kernel().entry));
    for (BlockId id = 0; id < plan.kernel().blocks.size(); ++id) {
      if (!plan.divergence()[id].reached) continue;
      const Region& region = regions.all()[regions.of(id)];
      ASSERT_TRUE(region.first <= id && id <= region.last);
      const bool waits = shape.volume() > 32 &&
                         std::ranges::any_of(plan.kernel().blocks[id].instructions, is_syncthreads);
      ASSERT_EQ(waits, region.first == id && region.at_barrier);
      for (const BlockId next : plan.divergence()[id].targets)
        ASSERT_TRUE(regions.of(next) == regions.of(id) || regions.is_start(next));
    }
  }
}

TEST(Regions, LongCodeIsCutAroundALoopThatFits) {
  const Kernel kernel = make_kernel([](Builder& b) {
    Term value = b.special(SpecialRegister::BlockX);
    const auto compute = [&](uint32_t count) {
      while (count-- != 0) value = value * value;
    };
    compute(5 * kMaxFunctionSize / 2);
    emit_loop(b, value, [&](Term counter, BlockId) {
      compute(3 * kMaxFunctionSize / 4);
      b.store(Space::Shared, counter, 0, value);
    });
  });
  const Plan plan(kernel, {.block = {64, 1, 1}}, false);
  const Regions& regions = plan.regions();
  for (const Region& region : regions.all()) EXPECT_LE(region.size, kMaxFunctionSize + 2);
  const std::vector<BlockId> latches = find_latches(plan.kernel());
  const auto latch = std::ranges::max_element(latches);
  ASSERT_NE(*latch, 0U);
  EXPECT_EQ(regions.of(latch - latches.begin()), regions.of(*latch));
}

}  // namespace
}  // namespace softwarp::ir
