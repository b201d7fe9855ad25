#include "engine/jit/compiler/comparisons.h"

#include <bit>

namespace softwarp::engine::jit {
namespace {

using ir::Op;

enum class Progression : uint8_t { Uniform, Consecutive, Other };

/// How a value changes within each run of `length` lanes. A Consecutive one does not wrap around.
Progression progression_of(const ir::AffineForm& form, uint32_t length) {
  if (form.varies || (form.per_row && length == kWarpSize)) return Progression::Other;
  const ir::AffineForm rows = by_rows(form, length);
  bool uniform = true;
  bool consecutive = true;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    uniform = uniform && rows.offsets[lane] == 0;
    consecutive = consecutive && rows.offsets[lane] == lane % length;
  }
  const bool aligned = rows.known_bits >= std::bit_width(length - 1) && rows.residue % length == 0;
  if (uniform) return Progression::Uniform;
  return consecutive && (aligned || form.low >= 0) ? Progression::Consecutive : Progression::Other;
}

/// The lanes of a run in which `x op y` holds.
Value* compare_run(Context& c, Op op, Value* x, Progression left, Value* y, Progression right,
                   uint32_t length) {
  llvm::IRBuilder<>& b = c.b;
  Value* all = b.getInt64((uint64_t{1} << length) - 1);
  if (left == right) {
    Value* holds = c.semantics.emit(b, op, {x, y});
    return b.CreateSelect(holds, all, b.getInt64(0));
  }
  const bool is_signed = op == Op::LessS || op == Op::LessEqualS;
  const auto widen = [&](Value* word) { return b.CreateIntCast(word, b.getInt64Ty(), is_signed); };
  const bool rises = left == Progression::Consecutive;
  // The lane in which the consecutive operand equals the uniform one.
  Value* crossing = b.CreateSub(widen(rises ? y : x), widen(rises ? x : y));
  if (op == Op::Equal || op == Op::NotEqual) {
    Value* lane = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, crossing, b.getInt64(length));
    Value* bit = b.CreateShl(b.getInt64(1), lane);
    return b.CreateAnd(op == Op::Equal ? bit : b.CreateNot(bit), all);
  }
  const bool strict = op == Op::LessS || op == Op::LessU;
  Value* count = b.CreateAdd(crossing, b.getInt64(strict == rises ? 0 : 1));
  count = b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, count, b.getInt64(0));
  count = b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count, b.getInt64(length));
  Value* lowest = b.CreateSub(b.CreateShl(b.getInt64(1), count), b.getInt64(1));
  return rises ? lowest : b.CreateXor(lowest, all);
}

}  // namespace

Value* emit_scalar_comparison(Context& c, Op op, const Lanes& a, const Lanes& b) {
  if (op < Op::Equal || op > Op::LessEqualS || a.shape.type != ir::Type::B32) return nullptr;
  for (const uint32_t length : {kWarpSize, c.rules.row_lanes()}) {
    const Progression left = progression_of(a.shape.word, length);
    const Progression right = progression_of(b.shape.word, length);
    if (left == Progression::Other || right == Progression::Other) continue;
    Value* mask = c.b.getInt64(0);
    for (uint32_t first = 0; first < kWarpSize; first += length) {
      Value* lanes =
          compare_run(c, op, word_at(c, a, first), left, word_at(c, b, first), right, length);
      mask = c.b.CreateOr(c.b.CreateShl(lanes, first), mask);
    }
    return c.b.CreateTrunc(mask, c.b.getInt32Ty());
  }
  return nullptr;
}

}  // namespace softwarp::engine::jit
