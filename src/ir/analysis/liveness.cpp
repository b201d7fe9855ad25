#include "ir/analysis/liveness.h"

#include <limits>
#include <vector>

namespace softwarp::ir {

void for_each_live_in(std::span<const Block> blocks, size_t register_count,
                      const std::function<void(uint32_t, BlockId)>& visit) {
  std::vector<std::vector<BlockId>> predecessors(blocks.size());
  std::vector<std::vector<BlockId>> writers(register_count);
  std::vector<std::vector<BlockId>> readers(register_count);
  for (BlockId id = 0; id < blocks.size(); ++id) {
    for (const BlockId successor : blocks[id].successors) predecessors[successor].push_back(id);
    const auto ends_here = [id](const auto& list) { return !list.empty() && list.back() == id; };
    for (const Instruction& instruction : blocks[id].instructions) {
      for (const Value operand : instruction.operands) {
        if (operand.is_register && !ends_here(writers[operand.bits])) {
          readers[operand.bits].push_back(id);
        }
      }
      for (const Value result : instruction.results) writers[result.bits].push_back(id);
    }
  }

  // Walk back from each read to the writes. Marks hold the register, so they need no clearing.
  constexpr uint32_t kNone = std::numeric_limits<uint32_t>::max();
  std::vector<uint32_t> writes(blocks.size(), kNone);
  std::vector<uint32_t> visited(blocks.size(), kNone);
  for (uint32_t number = 0; number < register_count; ++number) {
    for (const BlockId id : writers[number]) writes[id] = number;
    std::vector<BlockId>& pending = readers[number];
    while (!pending.empty()) {
      const BlockId id = pending.back();
      pending.pop_back();
      if (visited[id] == number) continue;
      visited[id] = number;
      visit(number, id);
      for (const BlockId predecessor : predecessors[id]) {
        if (writes[predecessor] != number) pending.push_back(predecessor);
      }
    }
  }
}

std::vector<uint32_t> count_reads(std::span<const Block> blocks, size_t register_count) {
  std::vector<uint32_t> reads(register_count);
  for (const Block& block : blocks) {
    for (const Instruction& instruction : block.instructions) {
      for (const Value operand : instruction.operands) {
        if (operand.is_register) ++reads[operand.bits];
      }
    }
  }
  return reads;
}

}  // namespace softwarp::ir
