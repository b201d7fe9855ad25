#pragma once

#include "engine/jit/compiler/node.h"

/// Finds the values that `.ftz` need not flush. Code that dequantises is built from integers and
/// halves, whose sums and products stay far from the subnormal range.
namespace softwarp::engine::jit {

/// Node::quantum for the result of a lane operation.
int32_t find_quantum(const Node& result);
/// Whether the value is not a subnormal f32 even before its own instruction has flushed it.
bool needs_no_flush(const Node& value);
/// Whether the value is never a subnormal f32.
bool is_flushed(const Node& value);

}  // namespace softwarp::engine::jit
