#include "engine/jit/compiler/subnormals.h"

#include <algorithm>
#include <bit>

#include "ir/lane_op.h"

namespace softwarp::engine::jit {
namespace {

constexpr int32_t kLeastNormal = -126;
constexpr int32_t kHalfQuantum = -24;
/// That of the largest f32, which directed rounding gives after an overflow.
constexpr int32_t kCoarsest = 104;

int32_t quantum_of(const Node& node) {
  const std::optional<uint64_t> bits = node.shape.constant();
  if (!bits) return node.quantum;
  const auto magnitude = static_cast<uint32_t>(*bits & INT32_MAX);
  const auto exponent = static_cast<int32_t>(magnitude >> 23);
  if (exponent == 0) return magnitude == 0 ? kCoarsest : Node::kFinest;
  return std::min(kCoarsest, exponent - 150 + std::countr_zero(magnitude | 1U << 23));
}

}  // namespace

// Rounding a multiple of a power of two gives another multiple of it.
int32_t find_quantum(const Node& result) {
  using enum ir::Op;
  if (result.shape.type() != ir::Type::B32) return Node::kFinest;
  const auto of = [&](size_t operand) { return quantum_of(*result.operands[operand]); };
  const auto product = [&] { return std::clamp(of(0) + of(1), Node::kFinest, kCoarsest); };
  const auto keeps_magnitude = [&](uint32_t mask) {
    return result.operands[1]->shape.constant() == mask ? of(0) : Node::kFinest;
  };
  switch (result.instruction->op) {
    case SignedToF32:
    case UnsignedToF32: return 0;
    case F16ToF32: return kHalfQuantum;
    case Move:
    case Flush: return of(0);
    case Xor: return keeps_magnitude(1U << 31);
    case And: return keeps_magnitude(INT32_MAX);
    case FloatAdd:
    case FloatSub:
    case FloatMin:
    case FloatMax: return std::min(of(0), of(1));
    case FloatMul: return product();
    case Fma: return std::min(product(), of(2));
    default: return Node::kFinest;
  }
}

bool needs_no_flush(const Node& value) { return quantum_of(value) >= kLeastNormal; }

bool is_flushed(const Node& value) {
  const ir::Instruction* source = value.instruction;
  return needs_no_flush(value) ||
         (source != nullptr && source->flush &&
          ir::lane_op_info(source->op, source->operands[0].type).f32_result);
}

}  // namespace softwarp::engine::jit
