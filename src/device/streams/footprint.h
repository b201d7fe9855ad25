#pragma once

#include "device/queues/queue.h"
#include "device/streams/work.h"

namespace softwarp::device {

/// The allocations that the work's operands or parameters point into, and whether the host may see
/// what it does. Without --shuffle, nothing is looked up.
[[nodiscard]] Footprint footprint_of(const Work& work);

}  // namespace softwarp::device
