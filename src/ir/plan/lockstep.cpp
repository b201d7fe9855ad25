#include "ir/plan/lockstep.h"

#include <algorithm>

#include "ir/analysis/regions.h"

namespace softwarp::ir {
namespace {

/// Hardware prefetchers stay within a page.
constexpr int64_t kPageBytes = 4096;

}  // namespace

IdSet find_lockstep_latches(const Kernel& kernel, const Strides& strides) {
  const std::vector<BlockId> latches = find_latches(kernel);
  const auto jumps_far = [&](const Instruction& instruction) {
    const auto found = strides.find(&instruction);
    if (found == strides.end()) return false;
    const int64_t stride = found->second.value_or(INT64_MAX);
    return stride < -kPageBytes || stride > kPageBytes;
  };
  // The order of atomics can be seen, so it stays that of the interpreter.
  const auto shows_order = [](const Instruction& instruction) {
    const Op op = instruction.op;
    return op == Op::Atomic || (op >= Op::BarrierSync && !is_terminator(op));
  };
  IdSet chosen;
  for (BlockId header = 0; header < latches.size(); ++header) {
    bool is_far = false;
    bool is_ordered = false;
    for (BlockId id = header; id < latches[header]; ++id) {
      is_far = is_far || std::ranges::any_of(kernel.blocks[id].instructions, jumps_far);
      is_ordered = is_ordered || std::ranges::any_of(kernel.blocks[id].instructions, shows_order);
    }
    if (is_far && !is_ordered) chosen = union_of(chosen, {latches[header]});
  }
  return chosen;
}

}  // namespace softwarp::ir
