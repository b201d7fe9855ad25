#include "ir/analysis/liveness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace softwarp::ir {
namespace {

constexpr Value kRegister{0, Type::B32, true};

/// What a block does with the one register. With Both, it reads first.
enum class Use : uint8_t { None, Read, Write, Both };

Block make_block(Use use, std::vector<BlockId> successors) {
  Instruction instruction{.op = Op::Move};
  if (use == Use::Read || use == Use::Both) instruction.operands = {kRegister};
  if (use >= Use::Write) instruction.results = {kRegister};
  return {{instruction}, std::move(successors), {}};
}

std::vector<bool> live_blocks(const Liveness& liveness) {
  std::vector<bool> live;
  live.reserve(liveness.live_in.size());
  for (const IdSet& numbers : liveness.live_in) live.push_back(contains(numbers, 0));
  return live;
}

TEST(Liveness, AgreesWithIteratedDataFlow) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const BlockId count = 2 + random() % 9;
    std::vector<Block> blocks;
    for (BlockId id = 0; id < count; ++id) {
      blocks.push_back(make_block(static_cast<Use>(random() % 2 * (random() % 4)), {}));
      if (id + 1 < count) blocks[id].successors.push_back(id + 1);
      if (random() % 2 == 0) blocks[id].successors.push_back(random() % count);
    }
    std::vector<bool> read_later(count);
    std::vector<bool> written_before(count);
    for (BlockId pass = 0; pass < count * count; ++pass) {
      const BlockId id = pass % count;
      const Instruction& own = blocks[id].instructions[0];
      if (!own.operands.empty()) read_later[id] = true;
      for (const BlockId next : blocks[id].successors) {
        if (own.results.empty() && read_later[next]) read_later[id] = true;
        if (!own.results.empty() || written_before[id]) written_before[next] = true;
      }
    }
    const Liveness liveness = find_liveness(blocks, 1, 0);
    const std::vector<bool> live = live_blocks(liveness);
    for (BlockId id = 0; id < count; ++id) {
      // Whether a write can have come before is judged by the blocks' order, so it may err to yes.
      ASSERT_LE(read_later[id] && written_before[id], live[id]) << round;
      ASSERT_LE(live[id], read_later[id]) << round;
    }
    ASSERT_EQ(liveness.maybe_undefined[0], read_later[0]) << round;
    ASSERT_TRUE(liveness.incomplete.empty());
  }
}

TEST(Liveness, AGuardedWriteDoesNotMakeARegisterLiveFromTheEntry) {
  const std::vector blocks{make_block(Use::None, {1}), make_block(Use::None, {2, 3}),
                           make_block(Use::Write, {3}), make_block(Use::Read, {})};
  const Liveness liveness = find_liveness(blocks, 1, 0);
  EXPECT_EQ(live_blocks(liveness), (std::vector{false, false, false, true}));
  EXPECT_TRUE(liveness.maybe_undefined[0]);
}

TEST(Liveness, AGuardedWriteInALoopLastsUntilTheNextIteration) {
  const std::vector blocks{make_block(Use::None, {1}), make_block(Use::None, {2, 3}),
                           make_block(Use::Write, {3}), make_block(Use::Read, {1})};
  EXPECT_EQ(live_blocks(find_liveness(blocks, 1, 0)), (std::vector{false, true, false, true}));
}

TEST(Liveness, ListsARegisterThatIsLiveIntoMoreBlocksThanTheLimit) {
  const std::vector blocks{make_block(Use::Write, {1}), make_block(Use::None, {2}),
                           make_block(Use::None, {3}), make_block(Use::Read, {})};
  EXPECT_EQ(find_liveness(blocks, 1, 0, 3).incomplete, IdSet{});
  EXPECT_EQ(find_liveness(blocks, 1, 0, 2).incomplete, IdSet{0});
}

}  // namespace
}  // namespace softwarp::ir
