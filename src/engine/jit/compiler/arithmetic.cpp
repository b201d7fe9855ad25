#include "engine/jit/compiler/arithmetic.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/PatternMatch.h>

#include "ir/lane_op.h"
#include "ir/semantics/floating.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;

bool is_expressible_as_fma(Op op) {
  return op == Op::Fma || op == Op::FloatAdd || op == Op::FloatSub || op == Op::FloatMul;
}

Value* as_floats(Context& c, Value* bits) {
  llvm::Type* type = bits->getType();
  const uint32_t size = type->getScalarSizeInBits();
  return c.b.CreateBitCast(bits, type->getWithNewType(size == 64   ? c.b.getDoubleTy()
                                                      : size == 32 ? c.b.getFloatTy()
                                                                   : c.b.getHalfTy()));
}

/// Directed rounding. A target implements it only for an FMA, so the other operations are written
/// as one.
Value* compute_rounded(Context& c, const ir::Instruction& instruction, Values x) {
  llvm::Type* bits = x[0]->getType();
  for (Value*& operand : x) {
    operand = as_floats(c, c.to_full_warp(c.as_lanes(operand)));
  }
  llvm::Type* type = x[0]->getType();
  if (instruction.op == Op::FloatMul) {
    // Add the zero that preserves the sign of a zero product: +0 when rounding down, else -0.
    x.push_back(llvm::ConstantFP::getZero(type, instruction.rounding != ir::Rounding::Down));
  } else if (instruction.op != Op::Fma) {
    x = {x[1], llvm::ConstantFP::get(type, instruction.op == Op::FloatAdd ? 1 : -1), x[0]};
  }
  Value* all = c.target.rounded_fma(c, x, instruction.rounding);
  return c.b.CreateBitCast(
      bits->isVectorTy() ? c.slice(all, 0, c.width) : c.b.CreateExtractElement(all, uint64_t{0}),
      bits);
}

/// dp4a, as two multiplications of pairs: the even bytes, and the odd ones.
Value* dot_bytes(Context& c, Op op, const Values& x) {
  Builder& b = c.b;
  // Unpacked weights of a few bits are the usual operand, and need no widening.
  for (const size_t side : {0, 1}) {
    const bool is_other_signed = op == Op::DotBytesS || (op == Op::DotBytesUS && side == 0);
    if (!is_other_signed ||
        !llvm::MaskedValueIsZero(x[side], llvm::APInt(32, 0x80808080), c.module.getDataLayout()))
      continue;
    Value* pairs = c.target.multiply_bytes(c, c.to_full_warp(x[side]), c.to_full_warp(x[1 - side]));
    Value* sums = c.target.multiply_pairs(c, pairs, llvm::ConstantInt::get(pairs->getType(), 1));
    return b.CreateAdd(x[2], c.slice(sums, 0, c.width));
  }
  const auto halves = [&](size_t operand, bool is_signed, bool odd) {
    Value* pairs = b.CreateBitCast(c.to_full_warp(x[operand]),
                                   Context::vector_of(b.getInt16Ty(), size_t{2} * kWarpSize));
    if (is_signed) return b.CreateAShr(odd ? pairs : b.CreateShl(pairs, 8), 8);
    return odd ? b.CreateLShr(pairs, 8) : b.CreateAnd(pairs, 0xff);
  };
  Value* total = x[2];
  for (const bool odd : {false, true}) {
    Value* products = c.target.multiply_pairs(c, halves(0, op == Op::DotBytesS, odd),
                                              halves(1, op != Op::DotBytesU, odd));
    total = b.CreateAdd(total, c.slice(products, 0, c.width));
  }
  return total;
}

/// For words and a divisor that is the same in all lanes; else null. The true quotient of a + 1/2
/// is at least 2^-33 from an integer, relatively, which is far more than two roundings of a double.
Value* divide_by_reciprocal(Context& c, bool is_signed, Value* dividends, Value* divisors) {
  Builder& b = c.b;
  llvm::Type* type = dividends->getType();
  Value* divisor = type->isVectorTy() ? llvm::getSplatValue(divisors) : nullptr;
  if (divisor == nullptr || type->getScalarSizeInBits() != 32) return nullptr;
  const auto magnitude = [&](Value* word) {
    return is_signed ? b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, word, b.getFalse()) : word;
  };
  Value* reciprocal = c.hoist(divisor, [&] {
    Value* positive =
        b.CreateBinaryIntrinsic(llvm::Intrinsic::umax, magnitude(divisor), b.getInt32(1));
    return b.CreateFDiv(llvm::ConstantFP::get(b.getDoubleTy(), 1),
                        b.CreateUIToFP(positive, b.getDoubleTy()));
  });
  llvm::Type* doubles = type->getWithNewType(b.getDoubleTy());
  Value* raised = b.CreateFAdd(b.CreateUIToFP(magnitude(dividends), doubles),
                               llvm::ConstantFP::get(doubles, 0.5));
  Value* quotients = b.CreateFPToUI(b.CreateFMul(raised, c.splat(reciprocal)), type);
  if (is_signed)
    quotients = b.CreateSelect(b.CreateIsNeg(b.CreateXor(dividends, divisors)),
                               b.CreateNeg(quotients), quotients);
  return b.CreateSelect(b.CreateIsNull(divisor), llvm::Constant::getAllOnesValue(type), quotients);
}

/// With a constant bound, as in a ReLU, NaNs and the sign of zero need no steps of their own,
/// unless the bound is the zero that loses a tie. Null for other operands.
Value* clamp_to_constant(Context& c, bool is_maximum, const Values& x) {
  const size_t side = llvm::isa<llvm::Constant>(x[0]) ? 0 : 1;
  Value* bound = as_floats(c, x[side]);
  const llvm::APFloat* known = nullptr;
  if (!llvm::PatternMatch::match(bound, llvm::PatternMatch::m_APFloat(known)) || known->isNaN() ||
      (known->isZero() && known->isNegative() == is_maximum)) {
    return nullptr;
  }
  Value* value = as_floats(c, x[1 - side]);
  Value* wins = is_maximum ? c.b.CreateFCmpOGT(value, bound) : c.b.CreateFCmpOLT(value, bound);
  return c.b.CreateBitCast(c.b.CreateSelect(wins, value, bound), x[0]->getType());
}

/// The functions in ir/semantics are written so that plain C++ vectorises them. For these, LLVM has
/// something better that gives the same bits. Null for all others.
Value* compute_natively(Context& c, Op op, const Values& x) {
  Builder& b = c.b;
  llvm::Type* type = x[0]->getType();
  switch (op) {
    case Op::DivU:
    case Op::DivS: {
      const auto* known = llvm::dyn_cast<llvm::Constant>(x[1]);
      if (known != nullptr && type->isVectorTy()) known = known->getSplatValue();
      const auto* divisor = llvm::dyn_cast_or_null<llvm::ConstantInt>(known);
      if (divisor == nullptr || divisor->isZero() || divisor->isMinusOne())
        return divide_by_reciprocal(c, op == Op::DivS, x[0], x[1]);
      return op == Op::DivU ? b.CreateUDiv(x[0], x[1]) : b.CreateSDiv(x[0], x[1]);
    }
    case Op::F16ToF32: {
      Value* halves = as_floats(c, b.CreateTrunc(x[0], type->getWithNewBitWidth(16)));
      return b.CreateBitCast(b.CreateFPExt(halves, type->getWithNewType(b.getFloatTy())), type);
    }
    case Op::F32ToF16: {
      Value* number = as_floats(c, x[0]);
      Value* halves = b.CreateFPTrunc(number, type->getWithNewType(b.getHalfTy()));
      Value* bits = b.CreateZExt(b.CreateBitCast(halves, type->getWithNewBitWidth(16)), type);
      return b.CreateSelect(b.CreateFCmpUNO(number, number), llvm::ConstantInt::get(type, 0x7fff),
                            bits);
    }
    case Op::FloatMin:
    case Op::FloatMax: return clamp_to_constant(c, op == Op::FloatMax, x);
    case Op::DotBytesU:
    case Op::DotBytesUS:
    case Op::DotBytesS: return type->isVectorTy() ? dot_bytes(c, op, x) : nullptr;
    default: return nullptr;
  }
}

}  // namespace

bool can_compute(const Context& c, const ir::Instruction& instruction) {
  if (instruction.op == Op::Special) {
    const auto which = static_cast<ir::SpecialRegister>(instruction.immediate);
    return which <= ir::SpecialRegister::Warp || which == ir::SpecialRegister::DynamicSharedBase;
  }
  return ir::is_lane_op(instruction.op) &&
         c.semantics.can_emit(instruction.op, instruction.operands[0].type) &&
         (instruction.rounding == ir::Rounding::NearestEven ||
          is_expressible_as_fma(instruction.op));
}

Value* compute(Context& c, const ir::Instruction& instruction, Values x, Flushed known) {
  const ir::LaneOpInfo info = ir::lane_op_info(instruction.op, instruction.operands[0].type);
  const auto flushed = [&](Value* value, bool is_f32) {
    return instruction.flush && is_f32 ? c.semantics.emit(c.b, Op::Flush, value) : value;
  };
  for (size_t i = 0; i < x.size(); ++i)
    x[i] = flushed(x[i], info.f32_operands[i] && !known.operands[i]);
  Value* result = instruction.rounding != ir::Rounding::NearestEven
                      ? compute_rounded(c, instruction, x)
                      : compute_natively(c, instruction.op, x);
  if (result == nullptr) result = c.semantics.emit(c.b, instruction.op, x);
  return flushed(result, info.f32_result && !known.result);
}

Value* read_special(Context& c, ir::SpecialRegister which) {
  const size_t axis = static_cast<size_t>(which) % 3;
  if (which == ir::SpecialRegister::Warp) return c.warp;
  if (which == ir::SpecialRegister::Lane) return c.b.CreateAnd(c.thread, kWarpSize - 1);
  if (which <= ir::SpecialRegister::ThreadZ) {
    const Dim3 block = c.plan.assumptions().block;
    Value* rows =
        c.b.CreateUDiv(c.thread, c.b.getInt32(std::array{1U, block.x, block.x * block.y}[axis]));
    return c.b.CreateURem(rows, c.b.getInt32(block.along(axis)));
  }
  if (which > ir::SpecialRegister::BlockZ)
    return c.frame_constant(offsetof(Frame, grid) + 4 * axis, c.b.getInt32Ty());
  return c.hoist({}, [&] {
    return c.load(c.b.getInt32Ty(), c.at(c.frame, offsetof(Frame, position) + 4 * axis),
                  Memory::Frame);
  });
}

Value* canonicalise(Context& c, Value* bits) {
  Value* number = as_floats(c, bits);
  return c.b.CreateSelect(c.b.CreateFCmpUNO(number, number),
                          llvm::ConstantInt::get(bits->getType(), ir::semantics::kCanonicalNan),
                          bits);
}

}  // namespace softwarp::engine::jit
