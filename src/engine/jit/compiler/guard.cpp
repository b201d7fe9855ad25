#include "engine/jit/compiler/guard.h"

#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/jit/compiler/arithmetic.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;

/// Larger constants stay in the root, so that sums of offsets cannot overflow.
constexpr int64_t kMaxOffset = int64_t{1} << 32;

uint64_t key_of(const Value* value) { return std::bit_cast<uintptr_t>(value); }
uint64_t key_of(Op op) { return static_cast<uint64_t>(op); }

std::optional<uint64_t> constant_of(const Value* value) {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(value);
  return known != nullptr ? std::optional(known->getZExtValue()) : std::nullopt;
}

}  // namespace

Guard::Sum Guard::split(Value* value) {
  using namespace llvm::PatternMatch;
  Value* root = llvm::Constant::getNullValue(value->getType());
  llvm::ConstantInt* offset = nullptr;
  const bool has_offset = match(value, m_ConstantInt(offset)) ||
                          match(value, m_Add(m_Value(root), m_ConstantInt(offset)));
  if (!has_offset || offset->getSExtValue() < -kMaxOffset || offset->getSExtValue() > kMaxOffset)
    return {value, 0};
  return {root, offset->getSExtValue()};
}

Value* Guard::memoised(std::array<uint64_t, 4> key, llvm::function_ref<Value*()> emit) {
  Value*& known = values_[key];
  if (known == nullptr) known = c_.hoist({}, emit);
  return known;
}

Value* Guard::join(Sum sum) {
  Value* offset = llvm::ConstantInt::get(sum.root->getType(), sum.offset, true);
  return memoised({key_of(Op::Add), key_of(sum.root), key_of(offset)},
                  [&] { return c_.b.CreateAdd(sum.root, offset); });
}

Guard::Sum Guard::add(Sum a, Sum b) {
  const uint64_t first = key_of(a.root);
  const uint64_t second = key_of(b.root);
  return {memoised({key_of(Op::Add), std::min(first, second), std::max(first, second)},
                   [&] { return c_.b.CreateAdd(a.root, b.root); }),
          static_cast<int64_t>(static_cast<uint64_t>(a.offset) + b.offset)};
}

Guard::Sum Guard::scale(Sum a, uint64_t factor) {
  Value* known = llvm::ConstantInt::get(a.root->getType(), factor);
  return {memoised({key_of(Op::Mul), key_of(a.root), key_of(known)},
                   [&] { return c_.b.CreateMul(a.root, known); }),
          static_cast<int64_t>(a.offset * factor)};
}

Value* Guard::compute(const ir::Instruction& instruction, const Values& x) {
  const Op op = instruction.op;
  if (op == Op::Add) return join(add(split(x[0]), split(x[1])));
  if (op == Op::Sub) return join(add(split(x[0]), scale(split(x[1]), ~uint64_t{0})));
  if (op == Op::Mul || op == Op::Mad) {
    const size_t side = constant_of(x[1]) ? 0 : 1;
    const std::optional<uint64_t> factor = constant_of(x[1 - side]);
    const auto multiply = [&] { return c_.b.CreateMul(x[0], x[1]); };
    const Sum product =
        factor ? scale(split(x[side]), *factor)
               : Sum{memoised({key_of(Op::Mul), key_of(x[0]), key_of(x[1])}, multiply), 0};
    return join(op == Op::Mad ? add(product, split(x[2])) : product);
  }
  if (op == Op::Shl) {
    const uint64_t count = constant_of(x[1]).value_or(UINT64_MAX);
    if (count < x[0]->getType()->getIntegerBitWidth())
      return join(scale(split(x[0]), uint64_t{1} << count));
  }
  std::array<uint64_t, 4> key{key_of(op) | static_cast<uint64_t>(instruction.rounding) << 8 |
                              (instruction.flush ? 1U << 16 : 0)};
  std::ranges::transform(x, key.begin() + 1, [](const Value* each) { return key_of(each); });
  return memoised(key, [&] { return jit::compute(c_, instruction, x); });
}

Value* Guard::extend(Value* index, ir::Extent lanes, bool is_signed, int64_t factor) {
  const Sum narrow = split(index);
  Value* root = memoised({key_of(Op::SignExtend), key_of(narrow.root)},
                         [&] { return c_.b.CreateSExt(narrow.root, c_.b.getInt64Ty()); });
  const ir::Extent extent{narrow.offset + std::min<int64_t>(lanes.least, 0),
                          narrow.offset + std::max<int64_t>(lanes.most, 0)};
  assume_within(root, {static_cast<uint32_t>(is_signed ? Op::SignExtend : Op::ZeroExtend)}, extent,
                [&c = c_, root, is_signed](ir::Extent all) {
                  Builder& b = c.b;
                  return b.CreateAnd(
                      b.CreateICmpSGE(root, b.getInt64((is_signed ? INT32_MIN : 0) - all.least)),
                      b.CreateICmpSLE(root, b.getInt64(INT32_MAX - all.most)));
                });
  return join(scale({root, narrow.offset}, factor));
}

void Guard::assume(llvm::function_ref<Value*()> condition) {
  Builder& b = c_.b;
  conditions_.push_back(
      c_.hoist({}, [&] { return b.CreateOr(b.CreateNot(c_.reached), condition()); }));
}

void Guard::assume_within(Value* root, const Kind& kind, ir::Extent extent,
                          std::function<Value*(ir::Extent)> condition) {
  const auto [entry, is_new] =
      interval_of_.try_emplace({root, c_.reached, kind}, intervals_.size());
  if (is_new) intervals_.push_back({c_.reached, extent, std::move(condition)});
  ir::Extent& all = intervals_[entry->second].extent;
  all = all.joined(extent);
}

Value* Guard::once_for(Value* root, const Kind& kind, llvm::function_ref<Value*()> emit) {
  Interval& interval = intervals_[interval_of_.at({root, c_.reached, kind})];
  if (interval.derived == nullptr) interval.derived = c_.hoist({}, emit);
  return interval.derived;
}

Value* Guard::finish() {
  for (const Interval& interval : intervals_) {
    c_.reached = interval.reached;
    assume([&] { return interval.condition(interval.extent); });
  }
  conditions_.push_back(c_.b.getTrue());
  return c_.hoist({}, [&] { return c_.b.CreateAnd(conditions_); });
}

}  // namespace softwarp::engine::jit
