#include "engine/jit/compiler/fallback.h"

#include <algorithm>

namespace softwarp::engine::jit {
namespace {

/// The shape without the facts that do not affect its representation, so that more values share a
/// spill function.
ir::Shape layout_of(const ir::Shape& shape) {
  ir::Shape layout = shape;
  layout.word = {shape.word.varies, shape.word.per_row, shape.word.offsets};
  layout.wide.constant.reset();
  if (layout.nan == ir::Shape::Nan::Absent) layout.nan = ir::Shape::Nan::Exact;
  return layout;
}

/// These are too large to compile inline, and too frequent for out-of-line spills, so their
/// operands are stored inline and unmasked. That is safe: until deoptimisation, the interpreter's
/// registers hold no live value.
bool spills_inline(ir::Op op) {
  return op == ir::Op::Mma || op == ir::Op::LoadTiles || op == ir::Op::StoreTiles ||
         op == ir::Op::CopyAsync;
}

Value* slot_at(Context& c, Value* frame, Value* warp, Value* offset) {
  Value* registers = c.load(c.b.getPtrTy(), c.at(frame, offsetof(Frame, registers)));
  return c.at(registers,
              c.b.CreateAdd(c.b.CreateMul(warp, c.b.getInt32(c.register_file.bytes)), offset));
}

}  // namespace

Value* Fallback::slot(uint32_t number) { return c_.b.getInt32(c_.register_file.slots[number]); }

void Fallback::forget_slot(uint32_t number, ir::Type type) {
  constexpr uint32_t kHeldBytes = 4 * ir::kWarpSize;
  const uint32_t offset = c_.register_file.slots[number];
  held_.erase(held_.lower_bound(offset - std::min(offset, kHeldBytes - 1)),
              held_.lower_bound(offset + interpreter::slot_bytes(type)));
}

llvm::Function* Fallback::spiller(const ir::Shape& shape) {
  const ir::Shape layout = layout_of(shape);
  for (const auto& [known, function] : spillers_) {
    if (known == layout) return function;
  }
  llvm::IRBuilder<>& b = c_.b;
  std::vector<llvm::Type*> types{b.getPtrTy(), b.getInt32Ty(), b.getInt32Ty(), b.getInt32Ty()};
  std::ranges::copy(part_types(c_, layout), std::back_inserter(types));
  auto* function = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), types, false),
                                          llvm::Function::InternalLinkage, "spill", c_.module);
  const llvm::IRBuilder<>::InsertPointGuard guard(b);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
  Values parts;
  for (unsigned i = 4; i < types.size(); ++i) parts.push_back(function->getArg(i));
  const Lanes value = with_exact_bits(c_, from_parts(c_, layout, parts));
  Value* target = slot_at(c_, function->getArg(0), function->getArg(1), function->getArg(2));
  Value* lanes = function->getArg(3);
  if (layout.type == ir::Type::Pred) {
    Value* kept = b.CreateAnd(c_.load(b.getInt32Ty(), target), b.CreateNot(lanes));
    c_.store(b.CreateOr(kept, b.CreateAnd(mask_of(c_, value), lanes)), target);
  } else {
    Value* fresh = vector_of(c_, value);
    c_.store(b.CreateSelect(c_.to_bits(lanes), fresh, c_.load(fresh->getType(), target)), target);
  }
  b.CreateRetVoid();
  spillers_.emplace_back(layout, function);
  return function;
}

void Fallback::spill(uint32_t number, const Lanes& value, Value* lanes) {
  forget_slot(number, value.shape.type);
  Values arguments{c_.frame, c_.warp, slot(number), lanes};
  arguments.append(value.parts());
  c_.b.CreateCall(spiller(value.shape), arguments);
}

Values Fallback::interpret(const ir::Instruction& instruction, Operands operands,
                           const ir::Shape& shape, SiteUpdate update) {
  llvm::IRBuilder<>& b = c_.b;
  Value* registers = slot_at(c_, c_.frame, c_.warp, b.getInt32(0));
  for (size_t i = 0; i < operands.size(); ++i) {
    const ir::Value operand = instruction.operands[i];
    if (!operand.is_register) continue;
    if (spills_inline(instruction.op)) {
      const uint32_t offset = c_.register_file.slots[operand.bits];
      Value* value = vector_of(c_, with_exact_bits(c_, operands[i]));
      if (const auto held = held_.find(offset); held != held_.end() && held->second == value)
        continue;
      c_.store(value, c_.at(registers, offset));
      forget_slot(operand.bits, operand.type);
      if (operand.type == ir::Type::B32) held_[offset] = value;
    } else {
      spill(operand.bits, operands[i], c_.active);
    }
  }
  if (update.site != nullptr) {
    c_.call_back(offsetof(Frame, access),
                 {b.getInt32(c_.step), c_.active, update.site, b.getInt32(update.span)});
  } else {
    c_.call_back(offsetof(Frame, interpret), {b.getInt32(c_.step), c_.active});
  }

  Values results;
  for (const ir::Value result : instruction.results) {
    Value* source = slot_at(c_, c_.frame, c_.warp, slot(result.bits));
    llvm::Type* type = c_.scalar_type(result.type);
    forget_slot(result.bits, result.type);
    if (result.type == ir::Type::Pred) {
      Value* mask = c_.load(b.getInt32Ty(), source);
      results.push_back(shape.is_uniform() ? b.CreateIsNotNull(b.CreateAnd(mask, c_.active))
                                           : c_.to_bits(mask));
    } else if (shape.is_uniform()) {
      results.push_back(c_.load(type, b.CreateGEP(type, source, c_.first_active())));
    } else {
      results.push_back(c_.load(Context::lanes_of(type), source));
      if (spills_inline(instruction.op))
        held_[c_.register_file.slots[result.bits]] = results.back();
    }
  }
  return results;
}

}  // namespace softwarp::engine::jit
