#pragma once

#include <cuda.h>

#include "engine/texture/texture.h"
#include "machine/profile.h"

namespace softwarp::device {

/// A texture with the format and the levels of a resource, and no sampling rules yet. `view` may be
/// null. Throws unless all of it lies in live memory.
[[nodiscard]] engine::Texture texels_of(const machine::Profile& profile,
                                        const CUDA_RESOURCE_DESC& resource,
                                        const CUDA_RESOURCE_VIEW_DESC* view);

}  // namespace softwarp::device
