#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "api/common/copies.h"
#include "device/context.h"
#include "device/memory/array.h"

// CUDA arrays. A CUarray and a cudaArray_t are the same handle.
namespace softwarp::api {

[[nodiscard]] void* create_array(device::Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape);
/// Waits for the work that might use it.
void destroy_array(device::Context& context, const void* handle);

/// `levels` is clamped to what the shape allows.
[[nodiscard]] void* create_mipmap(device::Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                                  unsigned levels);
void destroy_mipmap(device::Context& context, const void* handle);
/// An array that lasts as long as the mipmapped one.
[[nodiscard]] void* mipmap_level(const void* handle, unsigned level);

/// These throw InvalidHandle.
[[nodiscard]] std::shared_ptr<const device::MipmappedArray> to_mipmap(const void* handle);
[[nodiscard]] std::shared_ptr<const device::Array> to_array(const void* handle);
[[nodiscard]] CopyOperand array_operand(const void* handle, uint64_t x_bytes, uint64_t y);

/// The size of one element. Throws for a format that is wrong or unsupported.
[[nodiscard]] uint32_t array_element_bytes(CUarray_format format, unsigned channels);

}  // namespace softwarp::api
