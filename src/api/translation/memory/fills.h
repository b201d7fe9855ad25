#pragma once

#include <cuda.h>

#include "api/arguments/handles.h"
#include "device/transfers/fills.h"

// The memset calls of both APIs.
namespace softwarp::api {

using device::FillDescription;

inline void fill_sync(device::Context& context, const FillDescription& description) {
  device::submit_sync_fill(*to_stream(context, nullptr), description);
}

inline void fill_async(device::Context& context, CUstream stream,
                       const FillDescription& description) {
  device::submit_async_fill(*to_stream(context, stream), description);
}

}  // namespace softwarp::api
