#pragma once

#include <cuda.h>

#include "support/error.h"

// The sticky error of the whole process. For a kernel's fault, driver_types.h says that "any
// further CUDA work will return the same error. To continue using CUDA, the process must be
// terminated and relaunched."
namespace softwarp::device {

/// Reads SOFTWARP_FAULT_SCOPE, before there is a context. Throws Error(InvalidValue).
void read_fault_scope();

/// Called when a context fails. Keeps the first status of those that end CUDA for the process.
void record_process_fault(Status status);

/// The first such fault, or CUDA_SUCCESS.
[[nodiscard]] CUresult process_fault();

}  // namespace softwarp::device
