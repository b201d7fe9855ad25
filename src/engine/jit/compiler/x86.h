#pragma once

#include "engine/jit/compiler/context.h"

/// The operations that LLVM has no portable form of. They take and give vectors of 32 lanes.
namespace softwarp::engine::jit {

/// x[0] * x[1] + x[2], in f32 or f64.
Value* emit_rounded_fma(Context& c, const Values& x, ir::Rounding rounding);

/// Lane i gets values[sources[i] % 32].
Value* emit_permutation(Context& c, Value* values, Value* sources);

}  // namespace softwarp::engine::jit
