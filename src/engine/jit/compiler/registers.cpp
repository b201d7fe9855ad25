#include "engine/jit/compiler/registers.h"

#include <algorithm>

#include "engine/jit/compiler/instructions.h"
#include "support/align.h"

namespace softwarp::engine::jit {

Registers::Registers(Context& context, const ir::Divergence& divergence, Fallback& fallback)
    : c_(context), divergence_(divergence), fallback_(fallback) {}

Registers::Storage& Registers::storage(uint32_t number) {
  const auto [entry, is_new] = storage_.try_emplace(number);
  if (is_new) {
    for (llvm::Type* type : part_types(c_, divergence_.shape(number))) {
      entry->second.variables.push_back(c_.variable(type));
    }
  }
  return entry->second;
}

void Registers::assign(uint32_t number, const Values& parts) {
  for (size_t i = 0; i < parts.size(); ++i)
    c_.b.CreateStore(parts[i], storage(number).variables[i]);
}

Lanes Registers::read(ir::Value value) {
  if (!value.is_register) return from_constant(c_, value);
  const auto found = latest_.find(value.bits);
  return found != latest_.end() ? found->second : read_all_lanes(value.bits);
}

Lanes Registers::read_all_lanes(uint32_t number) {
  Values parts;
  for (llvm::AllocaInst* variable : storage(number).variables) parts.push_back(c_.get(variable));
  return from_parts(c_, divergence_.shape(number), parts);
}

void Registers::write(ir::BlockId block, uint32_t number, const Lanes& value) {
  latest_.insert_or_assign(number, value);
  if (!divergence_.crosses_blocks(number)) return;
  llvm::IRBuilder<>& b = c_.b;
  Values parts = convert(c_, value, divergence_.shape(number)).parts();
  if (divergence_.needs_masked_write(block, number)) {
    Value* old = c_.get(storage(number).variables[0]);
    parts[0] =
        value.shape.type == ir::Type::Pred
            ? b.CreateOr(b.CreateAnd(parts[0], c_.active), b.CreateAnd(old, b.CreateNot(c_.active)))
            : b.CreateSelect(c_.to_bits(c_.active), parts[0], old);
  }
  assign(number, parts);
}

void Registers::initialise(uint32_t number) {
  // Bounds checks rely on the range of the shape, so the lowest lane must be at its lower end.
  const ir::AffineForm form = divergence_.shape(number).word;
  const auto least = std::ranges::min(form.offsets, {},
                                      [](uint32_t offset) { return static_cast<int32_t>(offset); });
  Values parts;
  for (const llvm::AllocaInst* variable : storage(number).variables) {
    llvm::Type* type = variable->getAllocatedType();
    const bool is_bounded = type->getScalarSizeInBits() == 32 && form.low != ir::AffineForm().low;
    parts.push_back(
        llvm::ConstantInt::get(type, is_bounded ? static_cast<uint32_t>(form.low - least) : 0));
  }
  assign(number, parts);
}

void Registers::discard(uint32_t number) {
  for (llvm::AllocaInst* variable : storage(number).variables) {
    c_.b.CreateStore(llvm::UndefValue::get(variable->getAllocatedType()), variable);
  }
}

uint32_t Registers::reserve_state(uint32_t bytes) {
  const uint32_t offset = align_up(state_bytes_, std::min(bytes, 64U));
  state_bytes_ = offset + bytes;
  return offset;
}

const std::vector<uint32_t>& Registers::state_offsets(uint32_t number) {
  Storage& place = storage(number);
  while (place.state_offsets.size() < place.variables.size()) {
    llvm::Type* type = place.variables[place.state_offsets.size()]->getAllocatedType();
    place.state_offsets.push_back(reserve_state(c_.module.getDataLayout().getTypeStoreSize(type)));
  }
  return place.state_offsets;
}

bool Registers::is_rematerialised(uint32_t number) const {
  return divergence_.remat_instruction(number) != nullptr &&
         !divergence_.shape(number).has_vector();
}

void Registers::save(uint32_t number, Value* state) {
  if (is_rematerialised(number)) return;
  const std::vector<uint32_t>& offsets = state_offsets(number);
  for (size_t i = 0; i < offsets.size(); ++i) {
    c_.store(c_.get(storage(number).variables[i]), c_.at(state, offsets[i]));
  }
}

Lanes Registers::rematerialise(ir::Value value) {
  if (!value.is_register) return from_constant(c_, value);
  if (!latest_.contains(value.bits)) {
    const ir::Instruction& definition = *divergence_.remat_instruction(value.bits);
    llvm::SmallVector<Lanes, 3> operands;
    for (const ir::Value operand : definition.operands) operands.push_back(rematerialise(operand));
    const Results results = InstructionEmitter(c_, fallback_).emit({&definition, 1}, operands);
    for (size_t i = 0; i < results.size(); ++i)
      latest_.emplace(definition.results[i].bits, results[i]);
  }
  return latest_.at(value.bits);
}

void Registers::restore(const ir::IdSet& numbers, Value* state) {
  begin_block();
  for (const uint32_t number : numbers) {
    Values parts;
    if (is_rematerialised(number)) {
      const Lanes value = rematerialise(c_.request.kernel.registers[number]);
      parts = convert(c_, value, divergence_.shape(number)).parts();
    } else {
      for (const uint32_t offset : state_offsets(number)) {
        parts.push_back(c_.load(storage(number).variables[parts.size()]->getAllocatedType(),
                                c_.at(state, offset)));
      }
    }
    assign(number, parts);
  }
  begin_block();
}

}  // namespace softwarp::engine::jit
