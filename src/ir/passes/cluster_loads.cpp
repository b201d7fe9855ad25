#include <algorithm>

#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

constexpr ptrdiff_t kMaxDistance = 64;

bool may_pass(const Instruction& load, const Instruction& earlier) {
  const auto is_among = [](const auto& values, const auto& others) {
    return std::ranges::find_first_of(values, others) != values.end();
  };
  return (is_lane_op(earlier.op) || (earlier.op == Op::Load && !earlier.ordered)) &&
         !is_among(earlier.results, load.operands) && !is_among(earlier.results, load.results) &&
         !is_among(earlier.operands, load.results);
}

}  // namespace

void cluster_loads(Kernel& kernel) {
  for (Block& block : kernel.blocks) {
    std::vector<Instruction>& code = block.instructions;
    for (auto load = code.begin(); load != code.end(); ++load) {
      if (load->op != Op::Load || load->ordered) continue;
      for (auto at = load; at != code.begin() && load - at < kMaxDistance; --at) {
        const Instruction& earlier = at[-1];
        if (!may_pass(*load, earlier)) break;
        if (earlier.op != Op::Load || earlier.operands[0] != load->operands[0]) continue;
        std::rotate(at, load, load + 1);
        break;
      }
    }
  }
}

}  // namespace softwarp::ir
