#include "engine/jit/compiler/memory.h"

#include "engine/jit/compiler/transfers.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;
using ir::Space;
using BranchHint = Context::BranchHint;

/// Larger constant offsets are left to the interpreter.
constexpr int64_t kLargestOffset = 1 << 30;

}  // namespace

struct MemoryEmitter::Access {
  const ir::Instruction& instruction;
  Operands operands;
  const ir::Shape& shape;
  Values data;  ///< What it writes.
};

Values MemoryEmitter::interpret(const Access& access, Fallback::SiteUpdate update) {
  return fallback_.interpret(access.instruction, access.operands, access.shape, update);
}

Values MemoryEmitter::emit_placed(const Access& access, const Placement& placement,
                                  llvm::function_ref<Values()> otherwise) {
  const ir::Instruction& instruction = access.instruction;
  const auto directly = [&] {
    Values results;
    const bool in_words = instruction.space == Space::Local && instruction.element_bytes >= 4;
    if (in_words && instruction.op == Op::Load) {
      results = emit_local_load(c_, instruction, placement);
    } else if (in_words) {
      emit_local_store(c_, placement, access.data);
    } else if (instruction.op == Op::Load) {
      results = emit_load(c_, instruction, placement, access.shape.is_uniform());
    } else if (instruction.op == Op::Store) {
      emit_store(c_, instruction, placement, access.data);
    } else {
      results = {emit_atomic(c_, instruction, placement, access.data)};
    }
    for (Value*& result : results) {
      result = c_.b.CreateZExt(
          result, result->getType()->getWithNewType(c_.scalar_type(access.shape.type)));
    }
    return results;
  };
  return c_.if_else(placement.valid, BranchHint::Likely, directly, otherwise);
}

Values MemoryEmitter::emit(std::span<const ir::Instruction> rest, Operands operands,
                           const ir::Shape& shape) {
  const ir::Instruction& instruction = rest.front();
  Access access{instruction, operands, shape, {}};
  // Others can observe an ordered access, so each lane's must be one access on the host too.
  if ((instruction.ordered && instruction.space != Space::Shared) ||
      instruction.immediate < -kLargestOffset || instruction.immediate > kLargestOffset ||
      (instruction.op == Op::Atomic && (instruction.results.size() != 1 ||
                                        !c_.semantics.can_emit(instruction.combine, shape.type)))) {
    return interpret(access, {});
  }
  for (const Lanes& operand : operands.drop_front()) {
    Value* whole = materialise(c_, with_exact_bits(c_, operand));
    access.data.push_back(c_.b.CreateTrunc(
        whole, whole->getType()->getWithNewBitWidth(instruction.element_bytes * 8)));
  }

  const Lanes address = with_exact_bits(c_, operands[0]);
  const AccessGroup alone = find_group(rest.first(1)).first;
  if (instruction.space == Space::Local) {
    const auto slowly = [&] { return interpret(access, {}); };
    if (instruction.op == Op::Atomic || (instruction.element_bytes < 4 && alone.bytes > 4))
      return slowly();
    return emit_placed(access, place_local(c_, alone, address), slowly);
  }
  const auto emit_checked = [&](const Placement& placement, uint32_t site) {
    c_.site_of[&instruction] = site;
    return emit_placed(access, placement, [&] { return interpret(access, placement.update); });
  };
  const auto emit_alone = [&](const Lanes& at) {
    const uint32_t site = c_.sites;
    return emit_checked(place(c_, alone, at), site);
  };
  if (instruction.op != Op::Atomic) {
    if (const auto guess = guess_contiguous(c_, address, alone.bytes)) {
      return c_.if_else(
          guess->first, BranchHint::None, [&] { return emit_alone(guess->second); },
          [&] { return emit_alone(address); });
    }
  }

  if (!checked_.contains(&instruction)) {
    const auto [group, members] = find_group(rest);
    const Checked checked{c_.sites, place(c_, group, address), group.lowest};
    for (const ir::Instruction* member : members) checked_.emplace(member, checked);
  }
  const Checked& checked = checked_.at(&instruction);
  return emit_checked(advanced(c_, checked.placement, instruction.immediate - checked.lowest),
                      checked.site);
}

}  // namespace softwarp::engine::jit
