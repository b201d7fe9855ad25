#include "engine/jit/compiler/instructions.h"

#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/x86.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;

Value* emit_ballot(Context& c, Operands operands) {
  Value* members = materialise(c, with_exact_bits(c, operands[1]));
  Value* votes = c.b.CreateAnd(mask_of(c, operands[0]), c.active);
  return c.b.CreateAnd(
      members->getType()->isVectorTy() ? c.b.CreateVectorSplat(kWarpSize, votes) : votes, members);
}

Value* emit_shuffle(Context& c, Operands operands) {
  Value* values = materialise(c, with_exact_bits(c, operands[0]));
  if (operands[0].shape.is_uniform()) return values;
  Value* sources = c.b.CreateAnd(materialise(c, with_exact_bits(c, operands[2])), kWarpSize - 1);
  if (operands[2].shape.is_uniform()) return c.b.CreateExtractElement(values, sources);
  if (const auto* known = llvm::dyn_cast<llvm::ConstantDataVector>(sources)) {
    llvm::SmallVector<int, kWarpSize> picks;
    llvm::ShuffleVectorInst::getShuffleMask(known, picks);
    return c.b.CreateShuffleVector(values, picks);
  }
  return emit_permutation(c, values, sources);
}

}  // namespace

Results InstructionEmitter::emit(std::span<const ir::Instruction> rest, Operands operands) {
  const ir::Instruction& instruction = rest.front();
  ir::ShapeRules::Result result{};
  if (!instruction.results.empty()) {
    llvm::SmallVector<ir::Shape, 3> shapes;
    for (const Lanes& operand : operands) shapes.push_back(operand.shape);
    result = c_.rules.apply(instruction, shapes);
  }
  const ir::Shape& shape = result.shape;

  std::optional<Lanes> computed;
  if (ir::is_lane_op(instruction.op)) {
    computed = emit_lane_op(c_, instruction, operands, result);
  } else if (instruction.op == Op::Special) {
    computed = emit_special(c_, static_cast<ir::SpecialRegister>(instruction.immediate), shape);
  }
  if (computed) return {*computed};

  Values materialised;
  switch (instruction.op) {
    case Op::ActiveMask: materialised = {c_.active}; break;
    case Op::Ballot: materialised = {emit_ballot(c_, operands)}; break;
    case Op::Shuffle: materialised = {emit_shuffle(c_, operands)}; break;
    case Op::Load:
    case Op::Store:
    case Op::Atomic: materialised = memory_.emit(rest, operands, shape); break;
    case Op::RequireAligned: {
      Value* failing = c_.b.CreateAnd(c_.b.CreateNot(mask_of(c_, operands[0])), c_.active);
      c_.if_else(
          c_.b.CreateIsNull(failing), Context::BranchHint::Likely, [] { return Values{}; },
          [&] { return fallback_.interpret(instruction, operands, shape); });
      break;
    }
    case Op::Fence:
      c_.b.CreateFence(instruction.ordered ? llvm::AtomicOrdering::SequentiallyConsistent
                                           : llvm::AtomicOrdering::AcquireRelease);
      break;
    default: materialised = fallback_.interpret(instruction, operands, shape);
  }
  Results results;
  for (Value* value : materialised) results.push_back(from_materialised(c_, shape, value));
  return results;
}

}  // namespace softwarp::engine::jit
