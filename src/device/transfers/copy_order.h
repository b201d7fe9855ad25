#pragma once

#include <span>

#include "device/streams/stream.h"
#include "device/transfers/copies.h"

// When a copy runs, and whether its call waits: the CUDA manuals' "API synchronization behavior".
namespace softwarp::device {

/// For the calls without a stream, such as cudaMemcpy; `stream` is the default stream. It waits
/// unless both sides are on devices.
void submit_sync_copy(Stream& stream, const CheckedCopy& copy);

/// For the Async calls. On return, pageable memory has been read or written.
void submit_async_copy(Stream& stream, const CheckedCopy& copy);

/// One copy of cuMemcpyBatchAsync.
struct BatchItem {
  CheckedCopy copy;
  bool read_during_call = false;  ///< CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL.
};

void submit_copy_batch(Stream& stream, std::span<const BatchItem> items);

}  // namespace softwarp::device
