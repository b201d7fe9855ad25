#pragma once

// The innermost step of the fallback: the call of the CPU kernel, or of its adaptation.

#include "common/operator.h"

namespace softwarp::bridge {

/// Runs the CPU kernel on CPU tensors, replacing `values` by the results. Makes no CUDA call, so a
/// stream may run it.
void call_cpu_kernel(const Operator& op, Values& values);

}  // namespace softwarp::bridge
