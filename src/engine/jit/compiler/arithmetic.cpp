#include "engine/jit/compiler/arithmetic.h"

#include "engine/jit/compiler/comparisons.h"
#include "engine/jit/compiler/x86.h"
#include "ir/lane_op.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;
using ir::Shape;

bool is_expressible_as_fma(Op op) {
  return op == Op::Fma || op == Op::FloatAdd || op == Op::FloatSub || op == Op::FloatMul;
}

/// Directed rounding. x86.cpp implements it only for an FMA, so the other operations are written as
/// one.
Value* emit_rounded(Context& c, const ir::Instruction& instruction, Values x) {
  llvm::IRBuilder<>& b = c.b;
  const bool scalar = !x[0]->getType()->isVectorTy();
  llvm::Type* bits = Context::lanes_of(x[0]->getType()->getScalarType());
  llvm::Type* type =
      bits->getWithNewType(bits->getScalarSizeInBits() == 64 ? b.getDoubleTy() : b.getFloatTy());
  for (Value*& operand : x) {
    operand = b.CreateBitCast(scalar ? b.CreateVectorSplat(kWarpSize, operand) : operand, type);
  }
  if (instruction.op == Op::FloatMul) {
    // Add the zero that preserves the sign of a zero product: +0 when rounding down, else -0.
    x.push_back(llvm::ConstantFP::getZero(type, instruction.rounding != ir::Rounding::Down));
  } else if (instruction.op != Op::Fma) {
    x = {x[1], llvm::ConstantFP::get(type, instruction.op == Op::FloatAdd ? 1 : -1), x[0]};
  }
  Value* result = b.CreateBitCast(emit_rounded_fma(c, x, instruction.rounding), bits);
  return scalar ? b.CreateExtractElement(result, uint64_t{0}) : result;
}

/// On scalars or on vectors.
Value* compute(Context& c, const ir::Instruction& instruction, const ir::LaneOpInfo& info,
               Values x) {
  const auto flushed = [&](Value* value, bool is_f32) {
    return instruction.flush && is_f32 ? c.semantics.emit(c.b, Op::Flush, value) : value;
  };
  for (size_t i = 0; i < x.size(); ++i) x[i] = flushed(x[i], info.f32_operands[i]);
  return flushed(instruction.rounding == ir::Rounding::NearestEven
                     ? c.semantics.emit(c.b, instruction.op, x)
                     : emit_rounded(c, instruction, x),
                 info.f32_result);
}

}  // namespace

std::optional<Lanes> emit_lane_op(Context& c, const ir::Instruction& instruction, Operands operands,
                                  const ir::ShapeRules::Result& result) {
  const Op op = instruction.op;
  const Shape& shape = result.shape;
  if (op == Op::Move || op == Op::PredMove) return Lanes{shape, operands[0].word, operands[0].wide};
  if (shape.type == ir::Type::B32 && shape.word.is_exact())
    return from_materialised(c, shape, nullptr);
  if (!c.semantics.can_emit(op, operands[0].shape.type) ||
      (instruction.rounding != ir::Rounding::NearestEven && !is_expressible_as_fma(op))) {
    return std::nullopt;
  }

  const ir::LaneOpInfo info = ir::lane_op_info(op, operands[0].shape.type);
  const bool keeps_nans_deferred = op == Op::Select && shape.nan != Shape::Nan::Exact;
  llvm::SmallVector<Lanes, 3> inputs;
  for (const Lanes& operand : operands) {
    const bool ignores_nans = keeps_nans_deferred || info.f32_operands[inputs.size()];
    inputs.push_back(ignores_nans ? operand : with_exact_bits(c, operand));
  }
  const auto on = [&](auto get) {
    Values x;
    for (size_t i = 0; i < inputs.size(); ++i) x.push_back(get(i));
    return compute(c, instruction, info, x);
  };

  if (shape.type == ir::Type::Pred && shape.word.varies && inputs.size() == 2) {
    if (Value* mask = emit_scalar_comparison(c, op, inputs[0], inputs[1]))
      return from_parts(c, shape, mask);
  }
  const bool is_wide = shape.type == ir::Type::B64;
  if (is_wide ? shape.wide.varies : shape.word.varies) {
    return from_materialised(c, shape, on([&](size_t i) { return vector_of(c, inputs[i]); }));
  }
  // A base is what the operation gives in its row's first lane, with the index taken as zero.
  Values parts = result.index_source ? inputs[*result.index_source].word : Values();
  for (const uint32_t lane : row_starts(c, is_wide ? shape.wide.per_row : shape.word.per_row)) {
    parts.push_back(on([&](size_t i) -> Value* {
      if (i != result.index_source) return lane_at(c, inputs[i], lane);
      return inputs[i].wide.empty() ? c.b.getInt32(0) : base_at(c, inputs[i], lane);
    }));
  }
  return from_parts(c, shape, parts);
}

std::optional<Lanes> emit_special(Context& c, ir::SpecialRegister which, const Shape& shape) {
  using enum ir::SpecialRegister;
  llvm::IRBuilder<>& b = c.b;
  if (shape.type == ir::Type::B32 && shape.word.is_exact())
    return from_materialised(c, shape, nullptr);
  const uint32_t axis = static_cast<uint32_t>(which) % 3;
  if (which <= ThreadZ) {
    const auto id_of = [&, rule = c.rules.axis(axis)](Value* thread) {
      Value* id = b.CreateUDiv(thread, llvm::ConstantInt::get(thread->getType(), rule.divisor));
      return rule.modulus == 0
                 ? id
                 : b.CreateURem(id, llvm::ConstantInt::get(id->getType(), rule.modulus));
    };
    Value* first = b.CreateMul(c.warp, b.getInt32(kWarpSize));
    if (shape.word.varies) {
      return from_materialised(c, shape,
                               id_of(b.CreateAdd(b.CreateVectorSplat(kWarpSize, first), c.iota())));
    }
    Values bases;
    for (const uint32_t lane : row_starts(c, shape.word.per_row)) {
      bases.push_back(id_of(b.CreateAdd(first, b.getInt32(lane))));
    }
    return from_parts(c, shape, bases);
  }
  if (which <= BlockZ) return from_materialised(c, shape, c.block_position[axis]);
  if (which <= GridSizeZ) {
    return from_materialised(c, shape,
                             c.frame_constant(offsetof(Frame, grid) + axis * 4, b.getInt32Ty()));
  }
  if (which == Warp) return from_materialised(c, shape, c.warp);
  if (which == DynamicSharedBase) {
    return from_materialised(c, shape, b.getInt32(c.request.kernel.dynamic_shared_base()));
  }
  return std::nullopt;
}

}  // namespace softwarp::engine::jit
