#pragma once

#include "engine/jit/compiler/lanes.h"

namespace softwarp::engine::jit {

/// The mask of an integer comparison such as `i < n`, in scalar code, if in each row one side
/// counts up with the lanes and the other stays. Otherwise null.
Value* emit_scalar_comparison(Context& c, ir::Op op, const Lanes& a, const Lanes& b);

}  // namespace softwarp::engine::jit
