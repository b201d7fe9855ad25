#pragma once

#include <cstdint>

#include "device/contexts/context.h"
#include "device/streams/stream.h"

// Freeing memory, and waiting first for the work that might use it.
namespace softwarp::device {

// These wait for the work that might use the memory. The first two accept 0.
void free_device(Context& context, uint64_t address);
void free_pinned(Context& context, uint64_t address);
void unregister_host(Context& context, uint64_t address);

/// Frees in stream order, or adds a free node if the stream is capturing.
void free_async(Stream& stream, uint64_t address);

/// Before memory is freed: waits for this context, the owner, and every device that has access.
void await_users(const Context& context, const Allocation& allocation);
/// Before a mapping is removed or restricted: waits for every context that may touch the range.
void await_mapping_users(Range range);

}  // namespace softwarp::device
