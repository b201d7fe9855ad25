#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

void remove_unused(Block& block, std::vector<uint32_t>& reads) {
  std::vector<Instruction> kept;
  kept.reserve(block.instructions.size());
  for (Instruction& instruction : std::views::reverse(block.instructions)) {
    if (!is_pure(instruction.op) || reads[instruction.results[0].bits] != 0) {
      kept.push_back(std::move(instruction));
      continue;
    }
    for (const Value operand : instruction.operands) {
      if (operand.is_register) --reads[operand.bits];
    }
  }
  std::ranges::reverse(kept);
  block.instructions = std::move(kept);
}

/// Turns "t = ...; d = t", where nothing else reads t, into "d = ...".
bool absorb_move(Instruction& producer, const Instruction& move,
                 const std::vector<uint32_t>& reads) {
  if (move.op != Op::Move && move.op != Op::PredMove) return false;
  const auto source = std::ranges::find(producer.results, move.operands[0]);
  if (source == producer.results.end() || reads[source->bits] != 1 ||
      std::ranges::count(producer.results, move.results[0]) != 0) {
    return false;
  }
  *source = move.results[0];
  return true;
}

void remove_moves(Block& block, const std::vector<uint32_t>& reads) {
  std::vector<Instruction> kept;
  kept.reserve(block.instructions.size());
  for (Instruction& instruction : block.instructions) {
    if (kept.empty() || !absorb_move(kept.back(), instruction, reads)) {
      kept.push_back(std::move(instruction));
    }
  }
  block.instructions = std::move(kept);
}

}  // namespace

void simplify(Kernel& kernel) {
  std::vector<uint32_t> reads = count_reads(kernel.blocks, kernel.registers.size());
  for (Block& block : std::views::reverse(kernel.blocks)) remove_unused(block, reads);
  for (Block& block : kernel.blocks) remove_moves(block, reads);
}

}  // namespace softwarp::ir
