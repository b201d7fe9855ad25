#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

bool ends_in(const Block& block, Op op) {
  return !block.instructions.empty() && block.instructions.back().op == op;
}

/// For each block, where control ends up after following blocks that only jump.
std::vector<BlockId> find_destinations(const std::vector<Block>& blocks) {
  constexpr BlockId kUnknown = ~0U;
  std::vector<BlockId> destinations(blocks.size(), kUnknown);
  for (BlockId start = 0; start < blocks.size(); ++start) {
    std::vector<BlockId> chain;
    BlockId id = start;
    // Marking the block as its own destination first ends a cycle of jumps.
    while (destinations[id] == kUnknown) {
      destinations[id] = id;
      if (blocks[id].instructions.size() != 1 || !ends_in(blocks[id], Op::Jump)) break;
      chain.push_back(id);
      id = blocks[id].successors[0];
    }
    for (const BlockId link : chain) destinations[link] = destinations[id];
  }
  return destinations;
}

/// Counts only edges from blocks that can be reached, and one for the function's entry.
std::vector<uint32_t> count_predecessors(const std::vector<Block>& blocks) {
  std::vector<uint32_t> counts(blocks.size());
  counts[0] = 1;
  for (std::vector<BlockId> pending{0}; !pending.empty();) {
    const Block& block = blocks[pending.back()];
    pending.pop_back();
    for (const BlockId successor : block.successors) {
      if (counts[successor]++ == 0) pending.push_back(successor);
    }
  }
  return counts;
}

}  // namespace

void simplify_cfg(Function& function) {
  std::vector<Block>& blocks = function.blocks;
  const std::vector<BlockId> destinations = find_destinations(blocks);
  for (Block& block : blocks) {
    if (ends_in(block, Op::Call)) continue;  // Linking needs a continuation for each call.
    for (BlockId& successor : block.successors) successor = destinations[successor];
  }

  const std::vector<uint32_t> predecessors = count_predecessors(blocks);
  for (BlockId id = 0; id < blocks.size(); ++id) {
    Block& block = blocks[id];
    while (predecessors[id] != 0 && ends_in(block, Op::Jump) &&
           predecessors[block.successors[0]] == 1) {
      Block next = std::exchange(blocks[block.successors[0]], {});
      block.instructions.pop_back();
      std::ranges::move(next.instructions, std::back_inserter(block.instructions));
      block.successors = std::move(next.successors);
      block.cases = std::move(next.cases);
    }
  }
}

}  // namespace softwarp::ir
