#pragma once

// Which errors of CPU kernels are device-side asserts on a card. A CUDA kernel cannot throw. On a
// bad index or value it asserts: the program learns of it later, and the context is then unusable.

#include <c10/util/Exception.h>

#include "common/operator.h"

namespace softwarp::bridge {

/// Whether the CUDA kernel asserts where the CPU kernel has thrown `error`, provided that the cause
/// is in the tensors' values and not in their shapes or types.
bool may_be_assert(const Operator& op, const c10::Error& error);

}  // namespace softwarp::bridge
