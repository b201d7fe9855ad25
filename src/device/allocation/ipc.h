#pragma once

#include <cuda.h>

#include <cstdint>

#include "device/contexts/context.h"
#include "device/memory/exports.h"

// Memory that one process exports and another opens.
namespace softwarp::device {

/// Whether cudaIpcGetMemHandle takes it.
[[nodiscard]] bool has_ipc_handle(const Allocation& allocation);

[[nodiscard]] IpcHandle export_memory(uint64_t address);
[[nodiscard]] uint64_t open_memory(Context& context, const IpcHandle& exported, bool enable_peer);
void close_memory(Context& context, uint64_t address);

/// Returns a descriptor that the program owns.
[[nodiscard]] int export_pool(CUmemoryPool pool);
[[nodiscard]] CUmemoryPool import_pool(int descriptor);
[[nodiscard]] IpcHandle export_pool_memory(uint64_t address);
[[nodiscard]] uint64_t import_pool_memory(CUmemoryPool pool, const IpcHandle& exported);

/// Throws Error(InvalidContext) for this process's own handle, as CUDA does.
void require_foreign(const IpcHandle& exported);

}  // namespace softwarp::device
