#pragma once

#include <cuda.h>

#include <memory>
#include <span>

#include "device/modules/function.h"
#include "device/modules/launch.h"
#include "device/streams/stream.h"

// A kernel launch with its launch attributes, for both APIs.
namespace softwarp::api {

/// Checks the launch and submits it. The stream must belong to the function's context.
void launch(std::shared_ptr<device::Function> function, device::Stream& stream,
            device::LaunchRequest request, std::span<const CUlaunchAttribute> attributes = {});

}  // namespace softwarp::api
