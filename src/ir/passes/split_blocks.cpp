#include <utility>

#include "ir/analysis/cost.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {

void split_blocks(Kernel& kernel) {
  std::vector<Block> pieces;
  std::vector<BlockId> first_piece;
  std::vector<BlockId> last_pieces;
  for (Block& block : kernel.blocks) {
    first_piece.push_back(static_cast<BlockId>(pieces.size()));
    pieces.emplace_back();
    uint32_t size = 0;
    for (Instruction& instruction : block.instructions) {
      if (is_syncthreads(instruction) ||
          (size != 0 && (may_wait(instruction.op) || size >= kMaxFunctionSize))) {
        pieces.back().instructions.push_back({.op = Op::Jump, .step = instruction.step});
        pieces.back().successors = {static_cast<BlockId>(pieces.size())};
        pieces.emplace_back();
        size = 0;
      }
      size += code_size(instruction);
      pieces.back().instructions.push_back(std::move(instruction));
    }
    pieces.back().successors = std::move(block.successors);
    pieces.back().cases = std::move(block.cases);
    last_pieces.push_back(static_cast<BlockId>(pieces.size() - 1));
  }
  for (const BlockId id : last_pieces) {
    for (BlockId& successor : pieces[id].successors) successor = first_piece[successor];
  }
  kernel.entry = first_piece[kernel.entry];
  kernel.blocks = std::move(pieces);
}

}  // namespace softwarp::ir
