#pragma once

#include "engine/jit/compiler/context.h"

namespace softwarp::engine::jit {

/// Whether there is code for a lane operation or a special register. If not, the interpreter has to
/// compute it.
bool can_compute(const Context& c, const ir::Instruction& instruction);

/// A lane operation, without branches. The operands are all scalars or all vectors.
Value* compute(Context& c, const ir::Instruction& instruction, Values operands);

/// The value of %ctaid or %nctaid. The analysis knows the other registers that can be computed.
Value* read_special(Context& c, ir::SpecialRegister which);

/// Replaces each f32 NaN by the canonical one.
Value* canonicalise(Context& c, Value* bits);

}  // namespace softwarp::engine::jit
