#pragma once

#include <cuda.h>
#include <texture_types.h>

// Between the runtime's rules for sampling a texture and the driver's.
namespace softwarp::api {

[[nodiscard]] CUDA_TEXTURE_DESC to_driver_sampling(const cudaTextureDesc& given);
[[nodiscard]] cudaTextureDesc to_runtime_sampling(const CUDA_TEXTURE_DESC& kept);

}  // namespace softwarp::api
