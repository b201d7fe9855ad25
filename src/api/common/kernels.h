#pragma once

#include <cuda.h>

#include <memory>
#include <span>

#include "device/modules/function.h"
#include "device/modules/launch.h"
#include "device/streams/stream.h"

// From the program's names for a kernel to its function, and from there to a launch.
namespace softwarp::api {

/// A CUfunction, or a CUkernel in `context`; null stands for the current one.
/// Throws Error(InvalidHandle).
std::shared_ptr<device::Function> to_function(CUfunction handle,
                                              device::Context* context = nullptr);

/// A registered host stub or a cudaKernel_t. Throws Error(InvalidDeviceFunction).
std::shared_ptr<device::Kernel> runtime_kernel(const void* symbol);
/// Either of those in the current context, or a cudaFunction_t.
std::shared_ptr<device::Function> runtime_function(const void* symbol);

/// Checks the launch and submits it. The stream must belong to the function's context.
void launch(std::shared_ptr<device::Function> function, device::Stream& stream,
            device::LaunchRequest request, std::span<const CUlaunchAttribute> attributes = {});

}  // namespace softwarp::api
