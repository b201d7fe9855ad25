#pragma once

#include <cuda.h>
#include <driver_types.h>
#include <texture_types.h>

#include <optional>

#include "api/arguments/handles.h"
#include "api/translation/textures/channels.h"
#include "api/translation/textures/sampling.h"
#include "device/memory/allocation.h"
#include "device/textures/texture_objects.h"

// The runtime's texture descriptions in the driver's terms, and back. CUDA 13 made two of them
// longer, so each runtime compiles its own copy of this file.
namespace softwarp::api {

static CUDA_RESOURCE_DESC to_driver(const cudaResourceDesc& given) {
  CUDA_RESOURCE_DESC resource{};
  resource.resType = static_cast<CUresourcetype>(given.resType);
  if (given.resType == cudaResourceTypeArray) {
    resource.res.array.hArray = reinterpret_cast<CUarray>(given.res.array.array);
  } else if (given.resType == cudaResourceTypeMipmappedArray) {
    resource.res.mipmap.hMipmappedArray =
        reinterpret_cast<CUmipmappedArray>(given.res.mipmap.mipmap);
  } else if (given.resType == cudaResourceTypeLinear) {
    const auto& line = given.res.linear;
    const auto [format, channels] = to_element_format(line.desc);
    resource.res.linear = {device::to_address(line.devPtr), format, channels, line.sizeInBytes};
  } else {
    require(given.resType == cudaResourceTypePitch2D, "invalid resource type {}",
            static_cast<int>(given.resType));
    const auto& rows = given.res.pitch2D;
    const auto [format, channels] = to_element_format(rows.desc);
    resource.res.pitch2D = {device::to_address(rows.devPtr),
                            format,
                            channels,
                            rows.width,
                            rows.height,
                            rows.pitchInBytes};
  }
  return resource;
}

static cudaResourceDesc to_runtime(const CUDA_RESOURCE_DESC& kept) {
  cudaResourceDesc resource{};
  resource.resType = static_cast<cudaResourceType>(kept.resType);
  if (kept.resType == CU_RESOURCE_TYPE_ARRAY) {
    resource.res.array.array = reinterpret_cast<cudaArray_t>(kept.res.array.hArray);
  } else if (kept.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
    resource.res.mipmap.mipmap =
        reinterpret_cast<cudaMipmappedArray_t>(kept.res.mipmap.hMipmappedArray);
  } else if (kept.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& line = kept.res.linear;
    resource.res.linear = {device::to_pointer(line.devPtr),
                           to_channels({line.format, line.numChannels}), line.sizeInBytes};
  } else {
    const auto& rows = kept.res.pitch2D;
    resource.res.pitch2D = {device::to_pointer(rows.devPtr),
                            to_channels({rows.format, rows.numChannels}), rows.width, rows.height,
                            rows.pitchInBytes};
  }
  return resource;
}

/// The two APIs' views have the same fields and numbers.
template <class To, class From>
static To convert_view(const From& from) {
  To to{};
  to.format = static_cast<decltype(to.format)>(from.format);
  to.width = from.width;
  to.height = from.height;
  to.depth = from.depth;
  to.firstMipmapLevel = from.firstMipmapLevel;
  to.lastMipmapLevel = from.lastMipmapLevel;
  to.firstLayer = from.firstLayer;
  to.lastLayer = from.lastLayer;
  return to;
}

static void create_texture(cudaTextureObject_t* result, const cudaResourceDesc* resource,
                           const cudaTextureDesc* sampling, const cudaResourceViewDesc* view) {
  device::Context& context = runtime_context();
  require(result != nullptr, "pTexObject is null");
  std::optional<CUDA_RESOURCE_VIEW_DESC> converted;
  if (view != nullptr) converted = convert_view<CUDA_RESOURCE_VIEW_DESC>(*view);
  *result = device::create_texture(context, to_driver(in(resource, "pResDesc")),
                                   to_driver_sampling(in(sampling, "pTexDesc")),
                                   converted ? &*converted : nullptr);
}

static void create_surface(unsigned long long* result, const cudaResourceDesc* resource) {
  device::Context& context = runtime_context();
  require(result != nullptr, "pSurfObject is null");
  *result = device::create_surface(context, to_driver(in(resource, "pResDesc")));
}

static cudaResourceDesc resource_of(uint64_t handle, device::TextureKind kind) {
  return to_runtime(device::get_texture_object(runtime_context(), handle, kind)->resource);
}

static cudaResourceViewDesc view_of(uint64_t texture) {
  const auto view =
      device::get_texture_object(runtime_context(), texture, device::TextureKind::Texture)->view;
  if (!view) {
    // Quiet, because this is how a program learns whether there is a view.
    throw Error(Status::InvalidValue, "the texture object has no resource view").quiet();
  }
  return convert_view<cudaResourceViewDesc>(*view);
}

}  // namespace softwarp::api
