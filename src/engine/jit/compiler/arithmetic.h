#pragma once

#include "engine/jit/compiler/context.h"

namespace softwarp::engine::jit {

/// Whether there is code for a lane operation or a special register. If not, the interpreter has to
/// compute it.
bool can_compute(const Context& c, const ir::Instruction& instruction);

/// The values of an instruction that are known not to be subnormal.
struct Flushed {
  std::array<bool, 3> operands{};
  bool result = false;
};

/// A lane operation, without branches. The operands are all scalars or all vectors.
Value* compute(Context& c, const ir::Instruction& instruction, Values operands, Flushed known = {});

/// A special register that can be computed, and that the analysis does not know.
Value* read_special(Context& c, ir::SpecialRegister which);

/// Replaces each f32 NaN by the canonical one.
Value* canonicalise(Context& c, Value* bits);

}  // namespace softwarp::engine::jit
