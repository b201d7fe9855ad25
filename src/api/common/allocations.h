#pragma once

#include <cstdint>
#include <optional>

#include "device/context.h"
#include "device/memory/process_memory.h"
#include "device/streams/stream.h"

// Allocating and freeing, as both APIs do it.
namespace softwarp::api {

/// cudaDevAttrMaxPitch.
inline constexpr uint64_t kMaxPitch = 0x7fffffff;

/// Throws Error(NotInitialized) before the driver is, and in a forked child.
device::ProcessMemory& process_memory();

/// The allocation that holds all of the range, or nothing if it is not CUDA's memory at all. Throws
/// InvalidValue if it overruns an allocation or lies in freed memory. `role` names it in messages.
std::optional<device::Allocation> locate(uint64_t address, uint64_t size, const char* role);

/// These return 0 for a size of 0.
uint64_t allocate_device(device::Context& context, uint64_t size);
uint64_t allocate_managed(device::Context& context, uint64_t size, unsigned flags);
uint64_t allocate_pinned(device::Context& context, uint64_t size, unsigned flags);

struct Pitched {
  uint64_t address = 0;
  uint64_t pitch = 0;
};
Pitched allocate_pitched(device::Context& context, uint64_t width, uint64_t height, uint64_t depth);

void register_host(device::Context& context, uint64_t address, uint64_t size, unsigned flags);
/// The pinned or registered allocation around `address`. Throws InvalidValue.
device::Allocation host_allocation(uint64_t address);

/// These wait for the work that might use the memory. The first two accept 0.
void free_device(device::Context& context, uint64_t address);
void free_pinned(device::Context& context, uint64_t address);
void unregister_host(device::Context& context, uint64_t address);

/// Waits for all work of the context. Unlike synchronize(), it leaves a stream capture alone.
void drain(const device::Context& context);
/// Before memory is freed: waits for this context, the owner, and every device that has access.
void await_users(const device::Context& context, const device::Allocation& allocation);

/// In stream order. A null `pool` is the current one of the stream's device.
uint64_t allocate_async(device::Stream& stream, uint64_t size, CUmemoryPool pool);
void free_async(device::Stream& stream, uint64_t address);

}  // namespace softwarp::api
