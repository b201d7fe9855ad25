// The part of Graph that checks guessed shapes. All checks are scalar: the operations are
// monotonic, so what holds at both ends of an index's extent holds in between.

#include <algorithm>

#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/guard.h"
#include "engine/jit/compiler/node.h"

namespace softwarp::engine::jit {
namespace {

bool is_signed_op(ir::Op op) {
  using enum ir::Op;
  constexpr std::array kOps{SignExtend, MulWideS, MinS, MaxS, DivS, ShrS, LessS, LessEqualS};
  return std::ranges::count(kOps, op) != 0;
}

bool is_small(const ir::Extent& extent) {
  constexpr int64_t kLimit = 1 << 29;
  return extent.least > -kLimit && extent.most < kLimit;
}

}  // namespace

/// The least and the greatest value of an index, in one warp or in the whole block.
struct Graph::Ends {
  Value* least;
  Value* most;
  Value* span;
  Value* in_order;  ///< False if the index wraps around between them.
};

Graph::Ends Graph::ends_of(Node* index, const ir::ThreadSet& threads, bool is_signed,
                           bool whole_block) {
  Builder& b = c_.b;
  llvm::IntegerType* type = c_.scalar_type(index->shape.type());
  const auto offset = [&](int64_t ir::Extent::* end) -> Value* {
    const ir::ThreadTable* offsets = index->shape.offsets;
    if (whole_block)
      return llvm::ConstantInt::get(type, ir::extent_in_block(offsets, threads).*end, true);
    return c_.per_warp(type, threads, [&](uint32_t warp) {
      return ir::extent_in_warp(offsets, threads, warp).*end;
    });
  };
  Value* start = exact(index, base(index));
  Value* least = b.CreateAdd(start, offset(&ir::Extent::least));
  Value* span = whole_block
                    ? b.CreateSub(offset(&ir::Extent::most), offset(&ir::Extent::least))
                    : c_.per_warp(type, threads, [&](uint32_t warp) {
                        return ir::extent_in_warp(index->shape.offsets, threads, warp).span();
                      });
  Value* most = b.CreateAdd(least, span);
  return {least, most, span,
          is_signed ? b.CreateICmpSLE(least, most) : b.CreateICmpULE(least, most)};
}

/// The node's operation, with `value` for one operand. The other is uniform.
Value* Graph::apply_at(Node* node, size_t operand, Value* value) {
  Values x;
  for (Node* each : node->operands) {
    x.push_back(x.size() == operand ? value : exact(each, first_of(each, *node->threads)));
  }
  return compute(c_, *node->instruction, x);
}

/// The base of an extended index, in a form that neighbouring indices share. Null unless the node
/// is one, and the interior version can assume that it does not wrap around.
Value* Graph::assume_extension(Node* node) {
  using enum ir::Op;
  const ir::Op op = node->instruction->op;
  Node* index = node->operands[0];
  const std::optional<uint64_t> factor =
      op == MulWideS || op == MulWideU ? node->operands[1]->shape.constant() : 1;
  if ((op != MulWideS && op != MulWideU && op != SignExtend && op != ZeroExtend) || !factor ||
      node->shape.scope != ir::Shape::Scope::Block || index->shape.offsets == nullptr ||
      index->shape.nan == ir::Shape::Nan::Deferred || !c_.can_assume(base(index))) {
    return nullptr;
  }
  const bool is_signed = is_signed_op(op);
  return c_.guard->extend(
      base(index), ir::extent_in_block(index->shape.offsets, *node->threads), is_signed,
      is_signed ? ir::as_number(ir::Type::B32, *factor) : static_cast<int64_t>(*factor));
}

/// A comparison of a thread's global index with a bound goes the same way in all of most blocks.
Value* Graph::assume_uniform(Node* comparison) {
  const Nodes& x = comparison->operands;
  const size_t side = x[0]->shape.offsets != nullptr ? 0 : 1;
  Node* index = x[side];
  Node* bound = x[1 - side];
  const ir::ThreadSet& threads = *comparison->threads;
  if (index->shape.scope != ir::Shape::Scope::Block || bound->shape.offsets != nullptr ||
      bound->shape.scope > ir::Shape::Scope::Block || comparison->batch != 0 ||
      !is_small(ir::extent_in_block(index->shape.offsets, threads)) ||
      !c_.can_assume({base(index), base(bound), holds(index), holds(bound)})) {
    return nullptr;
  }
  const ir::Op op = comparison->instruction->op;
  Value* outcome = nullptr;
  c_.guard->assume([&] {
    Builder& b = c_.b;
    const Ends ends = ends_of(index, threads, is_signed_op(op), true);
    outcome = apply_at(comparison, side, ends.least);
    Value* is_uniform =
        op == ir::Op::Equal || op == ir::Op::NotEqual
            ? b.CreateICmpUGT(b.CreateSub(exact(bound, base(bound)), ends.least), ends.span)
            : b.CreateAnd(ends.in_order,
                          b.CreateICmpEQ(outcome, apply_at(comparison, side, ends.most)));
    return b.CreateAnd({holds(index), holds(bound), is_uniform});
  });
  return outcome;
}

Value* Graph::check_ends(Node* node, bool whole_block) {
  Builder& b = c_.b;
  const size_t side = node->operand;
  Node* index = node->operands[side];
  const bool is_signed = is_signed_op(node->instruction->op);
  if (node->rule == ir::Inference::Rule::Extension) {
    // The base is extended as it is, so it must be on the same side of the wrap as the lanes.
    const ir::Extent all =
        ir::extent_in_block(index->shape.widened(node->shape.scope).offsets, *node->threads);
    const auto least = static_cast<uint32_t>(std::min<int64_t>(all.least, 0));
    const auto most = static_cast<uint32_t>(std::max<int64_t>(all.most, 0));
    Value* lowest = b.CreateAdd(exact(index, base_in(index, node->shape.scope)),
                                b.getInt32(least + (is_signed ? 1U << 31 : 0)));
    return b.CreateICmpULE(lowest, b.getInt32(~(most - least)));
  }
  const Ends ends = ends_of(index, *node->threads, is_signed, whole_block);
  Value* first = apply_at(node, side, ends.least);
  Value* last = apply_at(node, side, ends.most);
  if (node->rule == ir::Inference::Rule::Unclamped) {
    return b.CreateAnd(
        {ends.in_order, b.CreateICmpEQ(first, ends.least), b.CreateICmpEQ(last, ends.most)});
  }
  const ir::ThreadTable* offsets = node->shape.offsets;
  llvm::IntegerType* type = c_.scalar_type(node->shape.type());
  const auto least_in = [&](uint32_t warp) {
    return ir::extent_in_warp(offsets, *node->threads, warp).least;
  };
  node->base = b.CreateSub(
      first, whole_block ? llvm::ConstantInt::get(
                               type, ir::extent_in_block(offsets, *node->threads).least, true)
                         : c_.per_warp(type, *node->threads, least_in));
  return b.CreateAnd(
      ends.in_order,
      b.CreateICmpEQ(offsets != nullptr ? b.CreateAdd(first, ends.span) : first, last));
}

Value* Graph::check_selection(Node* node) {
  Builder& b = c_.b;
  const Nodes& x = node->operands;
  Value* same = bit(x[2]);
  const bool wants_first = node->operand == 0;
  if (same != nullptr && node->rule == ir::Inference::Rule::Selected)
    return c_.hoist(same, [&] { return wants_first ? same : b.CreateNot(same); });

  Value* possible = c_.per_warp(b.getInt32Ty(), *node->threads,
                                [&](uint32_t warp) { return (*node->threads)[warp]; });
  Value* chosen = b.CreateAnd(mask(x[2]), possible);
  Value* all = same != nullptr ? same : b.CreateICmpEQ(chosen, possible);
  Value* none = same != nullptr ? b.CreateNot(same) : b.CreateIsNull(chosen);
  if (node->rule == ir::Inference::Rule::Selected) return wants_first ? all : none;
  const auto side = [&](size_t i) { return exact(x[i], base_in(x[i], node->shape.scope)); };
  node->base = b.CreateSelect(all, side(0), side(1));
  return b.CreateOr(all, none);
}

void Graph::check_guess(Node* node) {
  using Rule = ir::Inference::Rule;
  const Rule rule = node->rule;
  const bool selects = rule == Rule::Selected || rule == Rule::SelectedAlike;
  Values conditions;
  Values inputs;
  bool is_block_wide = true;
  for (size_t i = 0; i < (selects ? 2 : node->operands.size()); ++i) {
    if (rule == Rule::Selected && i != node->operand) continue;
    Node* operand = node->operands[i];
    inputs.push_back(base(operand));
    conditions.push_back(holds(operand));
    is_block_wide = is_block_wide && operand->shape.scope <= ir::Shape::Scope::Block &&
                    (i == node->operand || operand->shape.offsets == nullptr);
  }
  if (selects) {
    conditions.push_back(check_selection(node));
  } else if (rule != Rule::OnBases) {
    const bool is_for_block = is_block_wide && node->shape.scope == ir::Shape::Scope::Block;
    if (!is_for_block || !c_.can_assume(inputs)) {
      conditions.push_back(check_ends(node, is_for_block && rule == Rule::Monotonic));
    } else if (rule != Rule::Extension || assume_extension(node) == nullptr) {
      c_.guard->assume([&] { return check_ends(node, true); });
    }
  }
  node->holds = c_.hoist(conditions, [&] { return c_.b.CreateAnd(conditions); });
  // A guess that is the same for the whole block is usually right.
  if (!llvm::isa<llvm::Constant>(node->holds) && c_.can_assume(node->holds)) {
    c_.guard->assume([&] { return node->holds; });
    node->holds = c_.b.getTrue();
  }
}

}  // namespace softwarp::engine::jit
