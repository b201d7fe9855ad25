#pragma once

#include <cuda.h>
#include <driver_types.h>

#include <cstdint>
#include <optional>

#include "device/memory/allocation.h"
#include "device/memory/transfer.h"

// From each of CUDA's descriptions of a copy to a checked one. They throw CUDA's error for a bad
// description, and touch no memory. A graph node takes the result's `work`; copy_order.h runs it.
namespace softwarp::api {

struct CheckedCopy {
  device::Copy work;
  /// What each side lies in: nothing for pageable memory, and for a copy of no bytes.
  std::optional<device::Allocation> destination;
  std::optional<device::Allocation> source;
};

/// One side of a copy: pitched memory, or an array.
struct CopyOperand {
  uint64_t address = 0;
  uint64_t pitch = 0;
  uint64_t rows = 0;  ///< In a slice.
  const void* array = nullptr;
  uint64_t x = 0;  ///< In bytes.
  uint64_t y = 0;
  uint64_t z = 0;
  bool on_device = false;  ///< The call says so: pageable memory is an error.
};

/// Sets `on_device` of both sides. Throws InvalidMemcpyDirection for an unknown kind.
void apply_kind(cudaMemcpyKind kind, CopyOperand& destination, CopyOperand& source);

[[nodiscard]] CheckedCopy box_copy(const CopyOperand& destination, const CopyOperand& source,
                                   const device::Extent& extent);
/// In an array, `size` bytes may run on over the following rows.
[[nodiscard]] CheckedCopy linear_copy(const CopyOperand& destination, const CopyOperand& source,
                                      uint64_t size);
[[nodiscard]] CheckedCopy linear_copy(uint64_t destination, uint64_t source, uint64_t size,
                                      cudaMemcpyKind kind);
[[nodiscard]] CheckedCopy linear_copy(void* destination, const void* source, uint64_t size,
                                      cudaMemcpyKind kind);

[[nodiscard]] CheckedCopy to_copy(const CUDA_MEMCPY2D& description);
[[nodiscard]] CheckedCopy to_copy(const CUDA_MEMCPY3D& description);
[[nodiscard]] CheckedCopy to_copy(const CUDA_MEMCPY3D_PEER& description);
[[nodiscard]] CheckedCopy to_copy(const CUDA_MEMCPY3D_BATCH_OP& description);
[[nodiscard]] CheckedCopy to_copy(const cudaMemcpy3DParms& description);
[[nodiscard]] CheckedCopy to_copy(const cudaMemcpy3DPeerParms& description);

}  // namespace softwarp::api
