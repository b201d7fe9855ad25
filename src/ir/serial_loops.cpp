#include "ir/serial_loops.h"

#include <algorithm>
#include <optional>

namespace softwarp::ir {
namespace {

/// With more arithmetic than this for each gather, vectors win.
constexpr size_t kMostInstructionsPerGather = 8;
/// A loop with a single load is a search, and gains from having its lanes' loads in flight at once.
constexpr size_t kFewestGathers = 2;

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
  for (BlockId id = loop.header; id <= loop.latch; ++id) {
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

/// The one block that an innermost loop leads to.
std::optional<BlockId> find_exit(const Kernel& kernel, BlockId header, BlockId latch) {
  std::optional<BlockId> exit;
  for (BlockId id = header; id < latch; ++id) {
    for (const BlockId next : kernel.blocks[id].successors) {
      if (next <= id || (next > latch && exit && next != exit)) return std::nullopt;
      if (next > latch) exit = next;
    }
  }
  return exit;
}

bool collect_outputs(const Kernel& kernel, const Divergence& divergence, SerialLoop& loop) {
  for (BlockId id = loop.header; id <= loop.latch; ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      for (const Value result : instruction.results) {
        const auto number = static_cast<uint32_t>(result.bits);
        if (!contains(divergence[loop.exit].live_in, number)) continue;
        if (result.type == Type::Pred || !divergence.merges(loop.header, number) ||
            !divergence.merges(id, number)) {
          return false;
        }
        loop.outputs = united(loop.outputs, {number});
      }
    }
  }
  return true;
}

}  // namespace

std::vector<SerialLoop> find_serial_loops(const Kernel& kernel, const Divergence& divergence) {
  const std::vector<bool> own = find_own_data(kernel, divergence);
  std::vector<SerialLoop> loops;
  for (BlockId latch = 0; latch < kernel.blocks.size(); ++latch) {
    const Block& block = kernel.blocks[latch];
    if (block.instructions.back().op != Op::Jump || block.successors[0] >= latch) continue;
    const BlockId header = block.successors[0];
    const std::optional<BlockId> exit = find_exit(kernel, header, latch);
    // The exit waits only if lanes leave at different times.
    if (!exit || !contains(divergence[header].waiting, *exit) ||
        divergence[header].waiting.front() <= latch) {
      continue;
    }
    SerialLoop loop{header, latch, *exit, {}};
    if (has_work_for_scalars(kernel, loop, own) && collect_outputs(kernel, divergence, loop)) {
      loops.push_back(std::move(loop));
    }
  }
  return loops;
}

}  // namespace softwarp::ir
