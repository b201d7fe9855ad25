#include "api/translation/textures/sampling.h"

#include <cstring>
#include <type_traits>

#include "api/arguments/checks.h"

namespace softwarp::api {
namespace {

/// The fields that both APIs have, with the same numbers.
template <class To, class From>
To common_fields(const From& from) {
  const auto assign = [](auto& target, auto value) {
    target = static_cast<std::remove_reference_t<decltype(target)>>(value);
  };
  To to{};
  for (size_t axis = 0; axis < 3; ++axis) assign(to.addressMode[axis], from.addressMode[axis]);
  assign(to.filterMode, from.filterMode);
  assign(to.mipmapFilterMode, from.mipmapFilterMode);
  to.maxAnisotropy = from.maxAnisotropy;
  to.mipmapLevelBias = from.mipmapLevelBias;
  to.minMipmapLevelClamp = from.minMipmapLevelClamp;
  to.maxMipmapLevelClamp = from.maxMipmapLevelClamp;
  std::memcpy(to.borderColor, from.borderColor, sizeof to.borderColor);
  return to;
}

}  // namespace

CUDA_TEXTURE_DESC to_driver_sampling(const cudaTextureDesc& given) {
  require_at_most(given.readMode, cudaReadModeNormalizedFloat, "readMode");
  auto sampling = common_fields<CUDA_TEXTURE_DESC>(given);
  if (given.readMode == cudaReadModeElementType) sampling.flags |= CU_TRSF_READ_AS_INTEGER;
  if (given.normalizedCoords != 0) sampling.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (given.sRGB != 0) sampling.flags |= CU_TRSF_SRGB;
  if (given.seamlessCubemap != 0) sampling.flags |= CU_TRSF_SEAMLESS_CUBEMAP;
  if (given.disableTrilinearOptimization != 0) {
    sampling.flags |= CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  }
  return sampling;
}

cudaTextureDesc to_runtime_sampling(const CUDA_TEXTURE_DESC& kept) {
  const auto has = [&](unsigned flag) { return (kept.flags & flag) != 0 ? 1 : 0; };
  auto sampling = common_fields<cudaTextureDesc>(kept);
  sampling.readMode =
      has(CU_TRSF_READ_AS_INTEGER) != 0 ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
  sampling.normalizedCoords = has(CU_TRSF_NORMALIZED_COORDINATES);
  sampling.sRGB = has(CU_TRSF_SRGB);
  sampling.seamlessCubemap = has(CU_TRSF_SEAMLESS_CUBEMAP);
  sampling.disableTrilinearOptimization = has(CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION);
  return sampling;
}

}  // namespace softwarp::api
