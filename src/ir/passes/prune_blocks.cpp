#include <algorithm>
#include <iterator>
#include <utility>

#include "ir/analysis/cost.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {

bool prune_blocks(Kernel& kernel, const std::vector<std::vector<BlockId>>& taken) {
  std::vector<Block>& blocks = kernel.blocks;
  bool has_dead_edge = false;
  for (BlockId id = 0; id < blocks.size(); ++id) {
    Instruction& terminator = blocks[id].instructions.back();
    if (terminator.op != Op::Branch || taken[id].size() != 1) continue;
    // The interpreter still takes the branch after a deoptimisation, so its predicate stays live.
    const Instruction jump{.op = Op::Jump, .step = terminator.step};
    if (terminator.operands[0].is_register) {
      terminator.op = Op::PredMove;
      terminator.results = terminator.operands;
    } else {
      blocks[id].instructions.pop_back();
    }
    blocks[id].instructions.push_back(jump);
    blocks[id].successors = taken[id];
    has_dead_edge = true;
  }
  if (!has_dead_edge) return false;

  std::vector<uint32_t> predecessors(blocks.size());
  predecessors[kernel.entry] = 2;  // It must stay the start of a block.
  for (std::vector<BlockId> pending{kernel.entry}; !pending.empty();) {
    const Block& block = blocks[pending.back()];
    pending.pop_back();
    for (const BlockId next : block.successors) {
      if (predecessors[next]++ == 0) pending.push_back(next);
    }
  }

  std::vector<Block> kept;
  std::vector<BlockId> renumbered(blocks.size());
  uint32_t size = 0;
  for (BlockId id = 0; id < blocks.size(); ++id) {
    if (predecessors[id] == 0) continue;
    Block& block = blocks[id];
    const Op first = block.instructions.front().op;
    const bool goes_back =
        std::ranges::any_of(block.successors, [&](BlockId next) { return next <= id; });
    size += code_size(block);
    if (!kept.empty() && kept.back().instructions.back().op == Op::Jump &&
        kept.back().successors[0] == id && predecessors[id] == 1 && !may_wait(first) &&
        first != Op::Exit && !goes_back && size <= kMaxFunctionSize) {
      Block& before = kept.back();
      before.instructions.pop_back();
      std::ranges::move(block.instructions, std::back_inserter(before.instructions));
      before.successors = std::move(block.successors);
      before.cases = std::move(block.cases);
    } else {
      size = code_size(block);
      renumbered[id] = static_cast<BlockId>(kept.size());
      kept.push_back(std::move(block));
    }
  }
  for (Block& block : kept) {
    for (BlockId& next : block.successors) next = renumbered[next];
  }
  kernel.entry = renumbered[kernel.entry];
  blocks = std::move(kept);
  return true;
}

}  // namespace softwarp::ir
