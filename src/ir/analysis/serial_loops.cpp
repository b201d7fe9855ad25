#include "ir/analysis/serial_loops.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

namespace softwarp::ir {
namespace {

/// With more arithmetic than this for each gather, vectors win.
constexpr size_t kMaxInstructionsPerGather = 8;
/// A loop with a single load is a search, and gains from having its lanes' loads in flight at once.
constexpr size_t kMinGathers = 2;

/// Enough to take in the loop that unrolling leaves for the remainder.
constexpr BlockId kMaxBlocksAround = 6;

/// So that a pointer cannot step from an allocation to beyond the end of the address space.
constexpr uint64_t kMaxStride = uint64_t{1} << 32;

/// The varying registers whose values depend on a load.
std::vector<bool> find_load_dependent(const Kernel& kernel, const Divergence& divergence) {
  std::vector<bool> load_dependent(kernel.registers.size());
  const auto is_load_dependent = [&](Value value) {
    return value.is_register && load_dependent[value.bits];
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const Block& block : kernel.blocks) {
      for (const Instruction& instruction : block.instructions) {
        const bool loads = instruction.op == Op::Load && instruction.space != Space::Param;
        if (!loads && std::ranges::none_of(instruction.operands, is_load_dependent)) continue;
        for (const Value result : instruction.results) {
          if (load_dependent[result.bits] || !divergence.shape(result.bits).has_vector()) continue;
          load_dependent[result.bits] = changed = true;
        }
      }
    }
  }
  return load_dependent;
}

/// Whether the blocks hold only arithmetic and data-dependent global loads, and so little
/// arithmetic that the gathers dominate.
bool is_gather_bound(const Kernel& kernel, const SerialLoop& loop,
                     const std::vector<bool>& load_dependent) {
  size_t instructions = 0;
  size_t gathers = 0;
  for (BlockId id = loop.first; id <= loop.last; ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      ++instructions;
      if (instruction.op == Op::Load) {
        const Value address = instruction.operands[0];
        if (instruction.space != Space::Global || instruction.ordered || !address.is_register ||
            !load_dependent[address.bits]) {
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
  return gathers >= kMinGathers && instructions <= gathers * kMaxInstructionsPerGather;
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

/// Fills in loop.outputs. False if one is a predicate, or is not written under a mask.
bool collect_outputs(const Kernel& kernel, const Divergence& divergence, SerialLoop& loop) {
  for (BlockId id = loop.first; id <= loop.last; ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      for (const Value result : instruction.results) {
        const auto number = static_cast<uint32_t>(result.bits);
        if (!contains(divergence[loop.exit].live_in, number)) continue;
        if (result.type == Type::Pred || !divergence.needs_masked_write(loop.first, number) ||
            !divergence.needs_masked_write(id, number)) {
          return false;
        }
        loop.outputs = union_of(loop.outputs, {number});
      }
    }
  }
  return true;
}

/// Whether the next block is reached from `body` alone, and leads back to it.
bool is_one_block_loop(const Kernel& kernel, const SerialLoop& loop, BlockId body) {
  const auto leads_to_latch = [&](BlockId id) {
    return std::ranges::count(kernel.blocks[id].successors, body + 1) != 0;
  };
  return kernel.blocks[body + 1].successors == std::vector{body} && leads_to_latch(body) &&
         std::ranges::count_if(std::views::iota(loop.first, loop.last + 1), leads_to_latch) == 1;
}

/// By how much `pointer` grows in an iteration, if that is all that happens to it.
std::optional<uint64_t> find_stride(const Kernel& kernel, BlockId body, Value pointer) {
  std::optional<uint64_t> stride;
  for (const BlockId id : {body, body + 1}) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      if (instruction.op == Op::Load && instruction.operands[0] == pointer &&
          (stride || id != body))
        return std::nullopt;
      if (std::ranges::count(instruction.results, pointer) == 0) continue;
      if (stride || instruction.op != Op::Add || instruction.operands[0] != pointer ||
          instruction.operands[1].is_register) {
        return std::nullopt;
      }
      stride = instruction.operands[1].bits;
    }
  }
  return stride > 0 && stride <= kMaxStride ? stride : std::nullopt;
}

std::vector<InductionPointer> find_induction_pointers(const Kernel& kernel,
                                                      const SerialLoop& loop) {
  std::vector<InductionPointer> induction_pointers;
  for (BlockId body = loop.first; body < loop.last; ++body) {
    if (!is_one_block_loop(kernel, loop, body)) continue;
    for (const Instruction& load : kernel.blocks[body].instructions) {
      if (load.op != Op::Load) continue;
      if (const auto stride = find_stride(kernel, body, load.operands[0]))
        induction_pointers.push_back({body, static_cast<uint32_t>(load.operands[0].bits), *stride});
    }
  }
  return induction_pointers;
}

/// The widest range around a loop that qualifies, starting no earlier than `floor`.
std::optional<SerialLoop> widest_around(const Kernel& kernel, const Divergence& divergence,
                                        const std::vector<bool>& load_dependent, BlockId floor,
                                        BlockId header, BlockId latch) {
  const auto end =
      static_cast<BlockId>(std::min<size_t>(latch + 1 + kMaxBlocksAround, kernel.blocks.size()));
  for (BlockId last = end; last-- > latch;) {
    for (BlockId first = std::max(floor, header - std::min(header, kMaxBlocksAround));
         first <= header; ++first) {
      const std::optional<BlockId> exit = find_exit(kernel, first, last);
      // Lanes wait at the exit only if they can reach it at different times.
      if (!exit || !contains(divergence[first].waiting, *exit)) continue;
      SerialLoop loop{first, last, *exit, {}};
      if (is_gather_bound(kernel, loop, load_dependent) &&
          collect_outputs(kernel, divergence, loop))
        return loop;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<SerialLoop> find_serial_loops(const Kernel& kernel, const Divergence& divergence) {
  const std::vector<bool> load_dependent = find_load_dependent(kernel, divergence);
  std::vector<SerialLoop> loops;
  BlockId floor = 0;
  for (BlockId latch = 0; latch < kernel.blocks.size(); ++latch) {
    const Block& block = kernel.blocks[latch];
    if (block.instructions.back().op != Op::Jump) continue;
    const BlockId header = block.successors[0];
    if (header >= latch || header < floor) continue;
    const auto diverges = [&](BlockId id) { return divergence[id].diverges; };
    if (std::ranges::none_of(std::views::iota(header, latch), diverges) ||
        !is_gather_bound(kernel, {header, latch, 0, {}}, load_dependent)) {
      continue;
    }
    if (std::optional<SerialLoop> loop =
            widest_around(kernel, divergence, load_dependent, floor, header, latch)) {
      floor = loop->last + 1;
      loop->induction_pointers = find_induction_pointers(kernel, *loop);
      loops.push_back(std::move(*loop));
    }
  }
  return loops;
}

}  // namespace softwarp::ir
