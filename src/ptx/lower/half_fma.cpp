#include "ptx/lower/half_fma.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/liveness.h"

namespace softwarp::ptx {

void HalfFmaContraction::note(ir::Value holder, Product product) {
  product.holders.push_back(holder);
  held_.insert_or_assign(holder.bits, std::move(product));
}

ir::Term HalfFmaContraction::choose(const Product& product, ir::Term fused, ir::Term separate) {
  const ir::Term chosen = separate.builder->add_register(separate.type());
  separate.builder->assign(chosen, separate);
  choices_.emplace(chosen.value.bits, Choice{fused.value, product.holders});
  return chosen;
}

void HalfFmaContraction::resolve(ir::Function& function, size_t register_count) const {
  if (choices_.empty()) return;
  const std::vector<uint32_t> reads = ir::count_reads(function.blocks, register_count);
  const auto is_read_once = [&](ir::Value holder) { return reads[holder.bits] == 1; };
  for (ir::Block& block : function.blocks) {
    for (ir::Instruction& move : block.instructions) {
      if (move.op != ir::Op::Move) continue;
      const auto choice = choices_.find(move.results[0].bits);
      if (choice != choices_.end() && std::ranges::all_of(choice->second.holders, is_read_once)) {
        move.operands[0] = choice->second.fused;
      }
    }
  }
}

}  // namespace softwarp::ptx
