#pragma once

#include "engine/jit/compiler/context.h"

namespace softwarp::engine::jit {

/// Whether there is code for a lane operation or a special register. If not, the interpreter has to
/// compute it.
bool can_compute(const Context& c, const ir::Instruction& instruction);

/// A lane operation, without branches. The operands are all scalars or all vectors.
/// Bit i of `normal` says that operand i is known not to be subnormal.
Value* compute(Context& c, const ir::Instruction& instruction, Values operands,
               uint32_t normal = 0);
/// Whether the result of a lane operation is never a subnormal f32.
bool is_never_subnormal(const ir::Instruction& instruction);

/// A special register that can be computed, and that the analysis does not know.
Value* read_special(Context& c, ir::SpecialRegister which);

/// Replaces each f32 NaN by the canonical one.
Value* canonicalise(Context& c, Value* bits);

}  // namespace softwarp::engine::jit
