#pragma once

#include <cuda.h>
#include <driver_types.h>

#include <cstdint>

#include "device/transfers/copies.h"

// From each of CUDA's descriptions of a copy to the device's validated one.
namespace softwarp::api {

using device::box_copy;
using device::CheckedCopy;
using device::CopyOperand;
using device::linear_copy;

/// Throws InvalidHandle for null.
[[nodiscard]] CopyOperand array_operand(const void* handle, uint64_t x_bytes, uint64_t y);

/// Sets `on_device` of both sides. Throws InvalidMemcpyDirection for an unknown kind.
void apply_kind(cudaMemcpyKind kind, CopyOperand& destination, CopyOperand& source);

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
