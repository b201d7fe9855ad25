#pragma once

#include <cuda.h>

#include <optional>

#include "engine/texture/texture.h"

namespace softwarp::device {

/// A texture or surface object: what kernels see, and the program's descriptions as it gave them.
struct TextureObject {
  engine::Texture texture;
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC sampling{};
  std::optional<CUDA_RESOURCE_VIEW_DESC> view{};
};

}  // namespace softwarp::device
