#include "ir/analysis/liveness.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <vector>

namespace softwarp::ir {

IdSet union_of(const IdSet& a, const IdSet& b) {
  IdSet all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

bool contains(const IdSet& set, uint32_t id) { return std::ranges::binary_search(set, id); }

std::vector<BlockSpan> outermost_cycles(std::span<const Block> blocks) {
  std::vector<BlockSpan> spans(blocks.size());
  auto earliest = static_cast<BlockId>(blocks.size());
  BlockId last = 0;
  for (auto id = static_cast<BlockId>(blocks.size()); id-- > 0;) {
    if (id < earliest) earliest = last = id;
    for (const BlockId next : blocks[id].successors) earliest = std::min(earliest, next);
    spans[id].last = last;
  }
  for (BlockId id = 1; id < blocks.size(); ++id) {
    spans[id].first = spans[id - 1].last == spans[id].last ? spans[id - 1].first : id;
  }
  return spans;
}

Liveness find_liveness(std::span<const Block> blocks, size_t register_count, BlockId entry,
                       size_t max_blocks) {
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
  const std::vector<BlockSpan> cycles = outermost_cycles(blocks);
  Liveness liveness{std::vector<IdSet>(blocks.size()), std::vector<bool>(register_count), {}};
  std::vector<uint32_t> writes(blocks.size(), kNone);
  std::vector<uint32_t> visited(blocks.size(), kNone);
  for (uint32_t number = 0; number < register_count; ++number) {
    for (const BlockId id : writers[number]) writes[id] = number;
    const BlockId floor = writers[number].empty() ? kNone : cycles[writers[number].front()].first;
    std::vector<BlockId>& pending = readers[number];
    for (size_t count = 0; !pending.empty();) {
      const BlockId id = pending.back();
      pending.pop_back();
      if (id < floor || id == entry) liveness.maybe_undefined[number] = true;
      if (id < floor || visited[id] == number) continue;
      if (++count > max_blocks) {
        liveness.incomplete.push_back(number);
        break;
      }
      visited[id] = number;
      liveness.live_in[id].push_back(number);
      for (const BlockId predecessor : predecessors[id]) {
        if (writes[predecessor] != number) pending.push_back(predecessor);
      }
    }
  }
  return liveness;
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
