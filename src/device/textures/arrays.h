#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "device/contexts/context.h"
#include "device/memory/array.h"

// CUDA arrays. A CUarray and a cudaArray_t are the same handle.
namespace softwarp::device {

[[nodiscard]] void* create_array(Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape);
/// Waits for the work that might use it.
void destroy_array(Context& context, const void* handle);

/// `levels` is clamped to what the shape allows.
[[nodiscard]] void* create_mipmap(Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                                  unsigned levels);
void destroy_mipmap(Context& context, const void* handle);
/// An array that lasts as long as the mipmapped one.
[[nodiscard]] void* mipmap_level(const void* handle, unsigned level);

// Both throw InvalidHandle.
[[nodiscard]] std::shared_ptr<const MipmappedArray> get_mipmap(const void* handle);
[[nodiscard]] std::shared_ptr<const Array> get_array(const void* handle);

/// The size of one element. Throws for a format that is wrong or unsupported.
[[nodiscard]] uint32_t array_element_bytes(CUarray_format format, unsigned channels);

}  // namespace softwarp::device
