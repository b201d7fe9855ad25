#pragma once

#include "engine/jit/compiler/addressing.h"

/// The accesses themselves, once they are known to be valid. Data is a vector for each element of
/// the instruction, at the width that it has in memory.
namespace softwarp::engine::jit {

/// Gives scalars if the result is `uniform`.
Values emit_load(Context& c, const ir::Instruction& load, const Placement& placement, bool uniform);
/// Takes scalars for data that is uniform.
void emit_store(Context& c, const ir::Instruction& store, const Placement& placement, Values data);
/// Returns the old values.
Value* emit_atomic(Context& c, const ir::Instruction& atomic, const Placement& placement,
                   const Values& data);

/// For elements of 4 or 8 bytes, whose words lie a row apart. `placement` is of the first word.
Values emit_local_load(Context& c, const ir::Instruction& load, Placement placement);
void emit_local_store(Context& c, Placement placement, const Values& data);

}  // namespace softwarp::engine::jit
