#pragma once

#include <memory>
#include <span>

#include "device/modules/launch.h"
#include "device/streams/event.h"
#include "device/streams/stream.h"

// Puts a kernel launch on a stream.
namespace softwarp::device {

/// Validates and submits the launch, then records `events` after it. Under CUDA_LAUNCH_BLOCKING=1
/// it waits for the kernel. Throws Error(InvalidHandle) unless all belong to one context.
void submit_kernel(Stream& stream, std::shared_ptr<Function> function, const LaunchRequest& request,
                   std::span<const std::shared_ptr<Event>> events);

}  // namespace softwarp::device
