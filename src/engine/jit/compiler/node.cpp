#include "engine/jit/compiler/node.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/guard.h"
#include "engine/jit/compiler/subnormals.h"
#include "ir/lane_op.h"

namespace softwarp::engine::jit {

using ir::Op;
using ir::Shape;
using Rule = ir::Inference::Rule;
using Scope = Shape::Scope;

Node* Graph::constant(ir::Value value) {
  Node* node = add({.shape = Shape::of(value)});
  if (ir::may_be_host_address(value.bits)) {
    node->base = c_.hoist({}, [&] {
      Value* all = c_.frame_pointer(offsetof(Frame, addresses));
      return c_.load(c_.b.getInt64Ty(), c_.at(all, (value.bits - ir::kLowestHostAddress) * 8),
                     Memory::Invariant);
    });
  }
  return node;
}

Node* Graph::known(const Shape& shape, Value* value) {
  Node* node = add({.shape = shape});
  (shape.varies() ? node->lanes : node->base) = value;
  return node;
}

Node* Graph::apply(const ir::Instruction& instruction, const ir::Inference& inference,
                   size_t result, const ir::ThreadSet& threads, Nodes operands) {
  const Shape& shape = inference.shape;
  if (shape.scope == Scope::Constant) return add({.shape = shape});
  if (instruction.op == Op::Special)
    return known(shape, read_special(c_, static_cast<ir::SpecialRegister>(instruction.immediate)));
  if (instruction.op == Op::Load) {
    const uint32_t size = instruction.element_bytes;
    const uint64_t offset = instruction.operands[0].bits + instruction.immediate + result * size;
    return known(shape, c_.hoist({}, [&] {
      Value* pointer = c_.at(c_.frame_pointer(offsetof(Frame, parameters)), offset);
      return c_.b.CreateZExt(c_.load(c_.b.getIntNTy(8 * size), pointer, Memory::Invariant),
                             c_.scalar_type(shape.type()));
    }));
  }
  Node* better = c_.can_assume({}) ? refine(instruction, shape, threads, operands) : nullptr;
  return better != nullptr ? better : make(instruction, inference, threads, std::move(operands));
}

Node* Graph::make(const ir::Instruction& instruction, const ir::Inference& inference,
                  const ir::ThreadSet& threads, Nodes operands) {
  if (inference.shape.scope == Scope::Constant) return add({.shape = inference.shape});
  if (inference.rule == Rule::Copy) return operands[inference.operand];
  Node* node = add({inference.shape, &instruction, inference.rule, inference.operand, &threads,
                    std::move(operands)});
  for (const Node* operand : node->operands) node->batch = std::max(node->batch, operand->batch);
  node->quantum = find_quantum(*node);
  return node;
}

Node* Graph::settle(Node* node) {
  Shape& shape = node->shape;
  if (node->batch != 0 || !c_.can_assume({})) return node;
  if (shape.type() == ir::Type::Pred && shape.scope > Scope::Block) {
    Value* same = bit(node);
    if (same != nullptr && c_.is_hoisted(same))
      return known(Shape::any(shape.type(), Scope::Block), same);
  } else if (shape.is_guessed() && shape.scope == Scope::Block && holds(node) == c_.b.getTrue()) {
    base(node);
    shape.guess = Shape::Guess::None;
  }
  return node;
}

/// In an interior version, operands are more uniform than the analysis knows, so the result may be
/// too. Null if it is no special case of the shape that is `known`.
Node* Graph::refine(const ir::Instruction& instruction, const Shape& known,
                    const ir::ThreadSet& threads, Nodes& operands) {
  llvm::SmallVector<Shape, 3> shapes;
  bool are_hoisted = true;
  for (Node*& operand : operands) {
    operand = settle(operand);
    const Shape& shape = shapes.emplace_back(operand->shape);
    are_hoisted = are_hoisted && shape.is_affine() && shape.scope <= Scope::Block &&
                  operand->batch == 0 && c_.is_hoisted(base(operand));
  }
  const bool feeds_address = c_.divergence.feeds_address(instruction.results[0].bits);
  const ir::Inference inference = c_.plan.rules().apply(instruction, {shapes.data(), shapes.size()},
                                                        {threads, feeds_address, 0, are_hoisted});
  const Shape either = ir::join(inference.shape, known);
  if (either.scope != known.scope || either.offsets != known.offsets) return nullptr;
  Node* node = settle(make(instruction, inference, threads, operands));
  return node->shape.guess <= known.guess || known.varies() ? node : nullptr;
}

Value* Graph::exact(const Node* node, Value* value) {
  if (node->shape.nan != Shape::Nan::Deferred) return value;
  return c_.hoist(value, [&] { return canonicalise(c_, value); });
}

Value* Graph::apply_to(Node* node, llvm::function_ref<Value*(Node*)> get) {
  const ir::Instruction& instruction = *node->instruction;
  const ir::LaneOpInfo info = ir::lane_op_info(instruction.op, instruction.operands[0].type);
  const bool keeps_nans = instruction.op == Op::Select && node->shape.nan != Shape::Nan::Exact;
  Values x;
  Flushed flushed{.result = needs_no_flush(*node)};
  for (Node* operand : node->operands) {
    flushed.operands[x.size()] = is_flushed(*operand);
    Value* value = get(operand);
    x.push_back(keeps_nans || info.f32_operands[x.size()] ? value : exact(operand, value));
  }
  if (x[0]->getType()->isVectorTy()) return compute(c_, instruction, x, flushed);
  if (c_.guard != nullptr && llvm::all_of(x, [&](Value* each) { return c_.is_hoisted(each); }))
    return c_.guard->compute(instruction, x);
  return c_.hoist(x, [&] { return compute(c_, instruction, x); });
}

Value* Graph::base(Node* node) {
  if (node->base != nullptr) return node->base;
  const Shape& shape = node->shape;
  if (shape.scope == Scope::Constant) {
    node->base = llvm::ConstantInt::get(c_.scalar_type(shape.type()), shape.range.residue);
  } else if (node->instruction == nullptr) {
    node->produce();
  } else if (Value* extended = assume_extension(node)) {
    node->base = extended;
  } else if (const Rule rule = node->rule; rule == Rule::OnOneLane) {
    node->base = apply_to(node, [&](Node* operand) { return first_of(operand, *node->threads); });
  } else if (rule == Rule::OnBases || rule == Rule::Extension) {
    node->base = apply_to(node, [&](Node* operand) { return base_in(operand, shape.scope); });
  } else if (rule == Rule::Unclamped || rule == Rule::Selected) {
    Node* picked = node->operands[node->operand];
    node->base = exact(picked, base_in(picked, shape.scope));
  } else {
    check_guess(node);
  }
  return node->base;
}

Value* Graph::base_in(Node* node, Scope scope) {
  return scope == Scope::Warp ? first_of(node, c_.plan.all_threads()) : base(node);
}

Value* Graph::first_of(Node* node, const ir::ThreadSet& threads) {
  Value* start = base(node);
  const ir::ThreadTable* offsets = node->shape.offsets;
  if (offsets == nullptr) return start;
  Value* offset = c_.per_warp(c_.scalar_type(node->shape.type()), threads, [&](uint32_t warp) {
    return offsets->values[warp * kWarpSize + std::countr_zero(threads[warp])];
  });
  return c_.hoist({start, offset}, [&] { return c_.b.CreateAdd(start, offset); });
}

Value* Graph::lanes(Node* node) {
  if (node->lanes != nullptr) return node->lanes;
  const Shape& shape = node->shape;
  if (shape.type() == ir::Type::Pred && !shape.varies()) {
    node->lanes = shape.offsets != nullptr ? c_.to_bits(mask(node)) : c_.splat(base(node));
  } else if (shape.is_affine()) {
    node->lanes = c_.per_lane(shape.offsets, base(node));
  } else if (node->instruction != nullptr) {
    Value* same = shape.type() == ir::Type::Pred ? bit(node) : nullptr;
    node->lanes = same != nullptr ? c_.splat(same)
                                  : apply_to(node, [&](Node* operand) { return lanes(operand); });
  } else if (shape.is_guessed()) {
    Value* guessed = c_.per_lane(shape.offsets, base(node));
    node->lanes = c_.b.CreateSelect(holds(node), guessed,
                                    c_.load(guessed->getType(), node->saved_lanes, Memory::State));
  } else {
    node->produce();
  }
  return node->lanes;
}

Value* Graph::scalar_or_lanes(Node* node) {
  const bool is_uniform =
      node->shape.is_affine() && ir::widest_span(node->shape.offsets, *c_.threads) == 0;
  return exact(node, is_uniform ? first_of(node, *c_.threads) : lanes(node));
}

Value* Graph::holds(Node* node) {
  if (!node->shape.is_guessed()) return c_.b.getTrue();
  if (node->holds == nullptr) check_guess(node);
  return node->holds;
}

Value* Graph::mask(Node* node) {
  const Shape& shape = node->shape;
  if (shape.offsets != nullptr) {
    return c_.per_warp(c_.b.getInt32Ty(), c_.plan.all_threads(), [&](uint32_t warp) {
      uint32_t bits = 0;
      ir::for_each_thread(c_.plan.all_threads(), warp,
                          [&](uint32_t thread) { bits |= shape.at(thread) << thread % kWarpSize; });
      return bits;
    });
  }
  Value* same = bit(node);
  return same != nullptr ? c_.b.CreateSExt(same, c_.b.getInt32Ty()) : c_.to_mask(lanes(node));
}

Value* Graph::bit(Node* node) {
  const Shape& shape = node->shape;
  if (shape.scope <= Scope::Block) return shape.offsets == nullptr ? base(node) : nullptr;
  if (!node->bit) {
    node->bit = node->instruction != nullptr && c_.guard != nullptr ? assume_bit(node) : nullptr;
  }
  return *node->bit != nullptr || shape.varies() ? *node->bit : base(node);
}

Value* Graph::assume_bit(Node* node) {
  const Op op = node->instruction->op;
  const auto has_bit = [&](Node* operand) { return bit(operand) != nullptr; };
  if (ir::is_comparison(op)) return assume_uniform(node);
  if (op < Op::PredMove || op > Op::PredXor || !llvm::all_of(node->operands, has_bit))
    return nullptr;
  return apply_to(node, [&](Node* operand) { return bit(operand); });
}

}  // namespace softwarp::engine::jit
