#include "engine/jit/compiler/fallback.h"

#include <algorithm>
#include <utility>

namespace softwarp::engine::jit {

void set_results(const Nodes& results, llvm::ArrayRef<Value*> values) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]->shape.scope == ir::Shape::Scope::Constant) continue;
    (results[i]->shape.varies() ? results[i]->lanes : results[i]->base) = values[i];
  }
}

uint32_t Fallback::slot(ir::Value value) const {
  return c_.register_file.slots[c_.plan.original(value.bits)];
}

Value* Fallback::slot_at(ir::Value value) {
  Value* registers = c_.frame_pointer(offsetof(Frame, registers));
  Value* own = c_.b.CreateMul(c_.warp, c_.b.getInt32(c_.register_file.bytes));
  return c_.at(c_.at(registers, c_.b.CreateZExt(own, c_.b.getInt64Ty())), slot(value));
}

void Fallback::forget_slot(ir::Value value) { held_.erase(slot(value)); }

Values Fallback::call(const Operation& operation) {
  Builder& b = c_.b;
  const ir::Instruction& instruction = *operation.instruction;
  c_.call_back(offsetof(Frame, interpret), {b.getInt32(instruction.step), c_.active});
  Values results;
  for (const ir::Value result : instruction.results) {
    forget_slot(result);
    Value* source = slot_at(result);
    llvm::Type* type = c_.scalar_type(result.type);
    const bool varies = operation.results[results.size()]->shape.varies();
    if (result.type == ir::Type::Pred) {
      Value* mask = c_.load(b.getInt32Ty(), source);
      results.push_back(varies ? c_.to_bits(mask)
                               : b.CreateIsNotNull(b.CreateAnd(mask, c_.active)));
    } else {
      results.push_back(varies ? c_.load(c_.lanes_of(type), source)
                               : c_.load(type, b.CreateGEP(type, source, c_.first_active())));
    }
  }
  return results;
}

Fallback::Call Fallback::prepare(const Operation& operation) {
  std::vector<std::pair<ir::Value, Outliner::Call>> writers;
  for (size_t i = 0; i < operation.operands.size(); ++i) {
    const ir::Value operand = operation.instruction->operands[i];
    if (operand.is_register)
      writers.emplace_back(operand, outliner_.prepare_write(graph_, operation.operands[i]));
  }
  return [this, operation, writers] {
    for (const auto& [operand, write] : writers) {
      forget_slot(operand);
      write({slot_at(operand)});
    }
    return call(operation);
  };
}

void Fallback::interpret(const Operation& operation) {
  const ir::Instruction& instruction = *operation.instruction;
  for (size_t i = 0; i < operation.operands.size(); ++i) {
    const ir::Value operand = instruction.operands[i];
    if (!operand.is_register) continue;
    Value* value = graph_.stored_form(operation.operands[i]);
    if (std::exchange(held_[slot(operand)], value) != value) c_.store(value, slot_at(operand));
  }
  const Values results = call(operation);
  set_results(operation.results, results);
  for (size_t i = 0; i < results.size(); ++i) held_[slot(instruction.results[i])] = results[i];
}

}  // namespace softwarp::engine::jit
