#pragma once

#include <cstdint>

#include "device/contexts/context.h"
#include "device/streams/stream.h"

// The allocation calls of both APIs: device, managed, pinned, pitched and stream-ordered memory.
namespace softwarp::device {

/// These return 0 for a size of 0.
uint64_t allocate_device(Context& context, uint64_t size);
uint64_t allocate_managed(Context& context, uint64_t size, unsigned flags);
uint64_t allocate_pinned(Context& context, uint64_t size, unsigned flags);

struct Pitched {
  uint64_t address = 0;
  uint64_t pitch = 0;
};
Pitched allocate_pitched(Context& context, uint64_t width, uint64_t height, uint64_t depth);

void register_host(Context& context, uint64_t address, uint64_t size, unsigned flags);

/// In stream order. A null `pool` is the current one of the stream's device.
uint64_t allocate_async(Stream& stream, uint64_t size, CUmemoryPool pool);

}  // namespace softwarp::device
