#include "ir/serial_loops.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

namespace softwarp::ir {
namespace {

/// With more arithmetic than this for each gather, vectors win.
constexpr size_t kMostInstructionsPerGather = 8;
/// A loop with a single load is a search, and gains from having its lanes' loads in flight at once.
constexpr size_t kFewestGathers = 2;

/// Enough to take in the loop that unrolling leaves for the remainder.
constexpr BlockId kMostBlocksAround = 6;

/// The registers that depend on what a lane has loaded for itself.
std::vector<bool> find_own_data(const Kernel& kernel, const Divergence& divergence) {
  std::vector<bool> own(kernel.registers.size());
  const auto is_own = [&](Value value) { return value.is_register && own[value.bits]; };
  for (bool changed = true; changed;) {
    changed = false;
    for (const Block& block : kernel.blocks) {
      for (const Instruction& instruction : block.instructions) {
        const bool loads = instruction.op == Op::Load && instruction.space != Space::Param;
        if (!loads && std::ranges::none_of(instruction.operands, is_own)) continue;
        for (const Value result : instruction.results) {
          if (own[result.bits] || !divergence.shape(result.bits).has_vector()) continue;
          own[result.bits] = changed = true;
        }
      }
    }
  }
  return own;
}

bool has_work_for_scalars(const Kernel& kernel, const SerialLoop& loop,
                          const std::vector<bool>& own) {
  size_t instructions = 0;
  size_t gathers = 0;
  for (BlockId id = loop.first; id <= loop.last; ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      ++instructions;
      if (instruction.op == Op::Load) {
        const Value address = instruction.operands[0];
        if (instruction.space != Space::Global || instruction.ordered || !address.is_register ||
            !own[address.bits]) {
          return false;
        }
        ++gathers;
      } else if (is_lane_op(instruction.op)
                     ? instruction.rounding != Rounding::NearestEven
                     : instruction.op != Op::Jump && instruction.op != Op::Branch) {
        return false;
      }
    }
  }
  return gathers >= kFewestGathers && instructions <= gathers * kMostInstructionsPerGather;
}

/// The one block outside a range that it leads to.
std::optional<BlockId> find_exit(const Kernel& kernel, BlockId first, BlockId last) {
  std::optional<BlockId> exit;
  for (BlockId id = first; id <= last; ++id) {
    for (const BlockId next : kernel.blocks[id].successors) {
      if (next < first || (next > last && exit && next != exit)) return std::nullopt;
      if (next > last) exit = next;
    }
  }
  return exit;
}

bool collect_outputs(const Kernel& kernel, const Divergence& divergence, SerialLoop& loop) {
  for (BlockId id = loop.first; id <= loop.last; ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      for (const Value result : instruction.results) {
        const auto number = static_cast<uint32_t>(result.bits);
        if (!contains(divergence[loop.exit].live_in, number)) continue;
        if (result.type == Type::Pred || !divergence.merges(loop.first, number) ||
            !divergence.merges(id, number)) {
          return false;
        }
        loop.outputs = united(loop.outputs, {number});
      }
    }
  }
  return true;
}

/// The widest range around a loop that qualifies, starting no earlier than `floor`.
std::optional<SerialLoop> widest_around(const Kernel& kernel, const Divergence& divergence,
                                        const std::vector<bool>& own, BlockId floor, BlockId header,
                                        BlockId latch) {
  const auto end =
      static_cast<BlockId>(std::min<size_t>(latch + 1 + kMostBlocksAround, kernel.blocks.size()));
  for (BlockId last = end; last-- > latch;) {
    for (BlockId first = std::max(floor, header - std::min(header, kMostBlocksAround));
         first <= header; ++first) {
      const std::optional<BlockId> exit = find_exit(kernel, first, last);
      // The exit waits only if lanes may get there at different times.
      if (!exit || !contains(divergence[first].waiting, *exit)) continue;
      SerialLoop loop{first, last, *exit, {}};
      if (has_work_for_scalars(kernel, loop, own) && collect_outputs(kernel, divergence, loop))
        return loop;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<SerialLoop> find_serial_loops(const Kernel& kernel, const Divergence& divergence) {
  const std::vector<bool> own = find_own_data(kernel, divergence);
  std::vector<SerialLoop> loops;
  BlockId floor = 0;
  for (BlockId latch = 0; latch < kernel.blocks.size(); ++latch) {
    const Block& block = kernel.blocks[latch];
    if (block.instructions.back().op != Op::Jump) continue;
    const BlockId header = block.successors[0];
    if (header >= latch || header < floor) continue;
    const auto diverges = [&](BlockId id) { return divergence[id].diverges; };
    if (std::ranges::none_of(std::views::iota(header, latch), diverges) ||
        !has_work_for_scalars(kernel, {header, latch, 0, {}}, own)) {
      continue;
    }
    if (std::optional<SerialLoop> loop =
            widest_around(kernel, divergence, own, floor, header, latch)) {
      floor = loop->last + 1;
      loops.push_back(std::move(*loop));
    }
  }
  return loops;
}

}  // namespace softwarp::ir
