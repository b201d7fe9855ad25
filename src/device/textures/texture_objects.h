#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "device/contexts/context.h"
#include "device/memory/texture_object.h"

// Texture and surface objects, in the driver's terms. They belong to a context.
namespace softwarp::device {

enum class TextureKind : uint8_t { Texture, Surface };

/// `view` may be null.
[[nodiscard]] uint64_t create_texture(Context& context, const CUDA_RESOURCE_DESC& resource,
                                      const CUDA_TEXTURE_DESC& sampling,
                                      const CUDA_RESOURCE_VIEW_DESC* view);
[[nodiscard]] uint64_t create_surface(Context& context, const CUDA_RESOURCE_DESC& resource);

/// Throws InvalidValue unless the context has such an object.
[[nodiscard]] std::shared_ptr<const TextureObject> get_texture_object(const Context& context,
                                                                      uint64_t handle,
                                                                      TextureKind kind);
/// Waits for the work that might use it. A handle of 0 is ignored.
void destroy_texture_object(Context& context, uint64_t handle, TextureKind kind);

}  // namespace softwarp::device
