#pragma once

// The boxed CPU fallback. Unlike at::native::cpu_fallback it copies nothing, because Softwarp's
// device memory is host memory.

#include "common/operator.h"

namespace softwarp::bridge {

/// Does the work of the operator's CUDA kernel with its CPU kernel, on `device`'s current stream.
///
/// It waits for the stream and then computes on the calling thread, because only running a kernel
/// tells the shapes of its results. If the stream is capturing, the graph gets a host node instead.
void cpu_fallback(const Operator& op, c10::Device device, torch::jit::Stack& stack);

}  // namespace softwarp::bridge
