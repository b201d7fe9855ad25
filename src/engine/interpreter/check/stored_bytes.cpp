#include "engine/interpreter/check/stored_bytes.h"

#include <cstring>

#include "ir/matrix.h"

namespace softwarp::engine::interpreter {

StoredBytes stored_by(const Step* step, const Warp& warp, uint32_t lane) {
  const ir::Instruction& store = warp.block.code.instruction(step);
  StoredBytes bytes{};
  if (store.op == ir::Op::Store) {
    for (size_t i = 1; i < store.operands.size(); ++i) {
      const uint64_t value = warp.get(step->operands[i], store.operands[i].type, lane);
      std::memcpy(&bytes[(i - 1) * store.element_bytes], &value, store.element_bytes);
    }
    return bytes;
  }
  constexpr size_t kSide = ir::kTileRowBytes / sizeof(uint16_t);
  const auto* tile = warp.at<std::byte>(step->operands[1 + lane / kSide]);
  const size_t row = lane % kSide;
  for (size_t i = 0; i < kSide; ++i) {
    const size_t from = store.element_bytes == ir::kTransposed ? i * kSide + row : row * kSide + i;
    std::memcpy(&bytes[i * sizeof(uint16_t)], tile + from * sizeof(uint16_t), sizeof(uint16_t));
  }
  return bytes;
}

}  // namespace softwarp::engine::interpreter
