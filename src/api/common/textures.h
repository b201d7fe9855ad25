#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "device/context.h"
#include "device/memory/texture_object.h"

// Texture and surface objects, in the driver's terms. They belong to a context.
namespace softwarp::api {

enum class ObjectKind : uint8_t { Texture, Surface };

/// `view` may be null.
[[nodiscard]] uint64_t create_texture(device::Context& context, const CUDA_RESOURCE_DESC& resource,
                                      const CUDA_TEXTURE_DESC& sampling,
                                      const CUDA_RESOURCE_VIEW_DESC* view);
[[nodiscard]] uint64_t create_surface(device::Context& context, const CUDA_RESOURCE_DESC& resource);

/// Throws InvalidValue unless the context has such an object.
[[nodiscard]] std::shared_ptr<const device::TextureObject> to_object(const device::Context& context,
                                                                     uint64_t handle,
                                                                     ObjectKind kind);
/// Waits for the work that might use it. 0 is no object, and no error.
void destroy_object(device::Context& context, uint64_t handle, ObjectKind kind);

}  // namespace softwarp::api
