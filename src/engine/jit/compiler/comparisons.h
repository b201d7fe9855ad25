#pragma once

#include "engine/jit/compiler/lanes.h"

namespace softwarp::engine::jit {

/// Computes the lane mask of an integer comparison such as `i < n` in scalar code, if within each
/// row each operand is either uniform or consecutive (base + lane). Otherwise returns null.
Value* emit_scalar_comparison(Context& c, ir::Op op, const Lanes& a, const Lanes& b);

}  // namespace softwarp::engine::jit
