#include "device/textures/texture_resources.h"

#include <array>
#include <span>

#include "device/memory/process_memory.h"
#include "device/textures/array_limits.h"
#include "device/textures/arrays.h"
#include "support/error.h"

namespace softwarp::device {
namespace {

using engine::ChannelKind;
using engine::TexelFormat;
using engine::Texture;

TexelFormat to_format(CUarray_format format, unsigned channels) {
  const uint32_t bytes = array_element_bytes(format, channels);
  ChannelKind kind = ChannelKind::Unsigned;
  if (format >= CU_AD_FORMAT_SIGNED_INT8) kind = ChannelKind::Signed;
  if (format >= CU_AD_FORMAT_HALF) kind = ChannelKind::Float;
  return {kind, static_cast<uint8_t>(bytes / channels), static_cast<uint8_t>(channels)};
}

/// The uncompressed view formats are numbered in groups of three: 1, 2 and 4 channels.
TexelFormat to_format(CUresourceViewFormat format) {
  constexpr std::array kChannels{CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,
                                 CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
                                 CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32,
                                 CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
  const auto number = static_cast<unsigned>(format);
  require(number <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7, "invalid view format {}", number);
  if (format > CU_RES_VIEW_FORMAT_FLOAT_4X32) {
    throw Error(Status::NotSupported, "block-compressed view formats are unsupported");
  }
  const unsigned index = format - CU_RES_VIEW_FORMAT_UINT_1X8;
  return to_format(kChannels[index / 3], 1U << index % 3);
}

Texture in_memory(CUdeviceptr address, TexelFormat format, uint64_t width, uint64_t height,
                  uint64_t pitch) {
  if (address % kTextureAlignment != 0) {
    throw Error(Status::InvalidValue,
                "a texture must start on a multiple of {} bytes, not at {:#x}", kTextureAlignment,
                address);
  }
  const uint64_t bytes = (height - 1) * pitch + width * format.bytes();
  const auto allocation = process_memory().space().find(address);
  if (!allocation || address + bytes > allocation->address + allocation->extent) {
    throw Error(Status::InvalidValue, "the texture's {} bytes at {:#x} are not in one allocation",
                bytes, address);
  }
  return {format,
          {{address, static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1,
            static_cast<uint32_t>(pitch)}}};
}

Texture in_linear_memory(const CUDA_RESOURCE_DESC& resource, const ArrayLimits& limits) {
  const auto& memory = resource.res.linear;
  const TexelFormat format = to_format(memory.format, memory.numChannels);
  const uint64_t width = memory.sizeInBytes / format.bytes();
  if (width == 0 || width > limits.linear.x) {
    throw Error(Status::InvalidValue, "a texture in linear memory has 1 to {} elements, not {}",
                limits.linear.x, width);
  }
  return in_memory(memory.devPtr, format, width, 1, 0);
}

Texture in_pitched_memory(const CUDA_RESOURCE_DESC& resource, const ArrayLimits& limits) {
  const auto& memory = resource.res.pitch2D;
  const TexelFormat format = to_format(memory.format, memory.numChannels);
  const Dim3 limit = limits.pitched;
  if (memory.width == 0 || memory.width > limit.x || memory.height == 0 ||
      memory.height > limit.y) {
    throw Error(Status::InvalidValue, "a pitched texture of {} x {} is not within 1 x 1 to {} x {}",
                memory.width, memory.height, limit.x, limit.y);
  }
  const uint64_t row = memory.width * format.bytes();
  if (memory.pitchInBytes < row || memory.pitchInBytes > limits.pitch_bytes ||
      memory.pitchInBytes % kTexturePitchAlignment != 0) {
    throw Error(Status::InvalidValue,
                "the texture's pitch must be a multiple of {} from {} to {} bytes, not {}",
                kTexturePitchAlignment, row, limits.pitch_bytes, memory.pitchInBytes);
  }
  return in_memory(memory.devPtr, format, memory.width, memory.height, memory.pitchInBytes);
}

/// For cubemaps, a view's layers are faces, as an array's are.
void narrow_to_view(Texture& texture, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                    const CUDA_RESOURCE_VIEW_DESC& view) {
  if (view.format != CU_RES_VIEW_FORMAT_NONE) {
    const TexelFormat format = to_format(view.format);
    if (format.bytes() != texture.format.bytes()) {
      throw Error(Status::InvalidValue, "the view's elements have {} bytes, and the array's {}",
                  format.bytes(), texture.format.bytes());
    }
    texture.format = format;
  }
  if (view.width != shape.Width || view.height != shape.Height || view.depth != shape.Depth) {
    throw Error(Status::InvalidValue, "a view must have its array's extent, {} x {} x {}",
                shape.Width, shape.Height, shape.Depth);
  }
  const uint64_t layers = texture.layered ? shape.Depth : 1;
  if (view.firstMipmapLevel > view.lastMipmapLevel ||
      view.lastMipmapLevel >= texture.levels.size() || view.firstLayer > view.lastLayer ||
      view.lastLayer >= layers) {
    throw Error(
        Status::InvalidValue,
        "the view's levels {} to {} and layers {} to {} are not among the array's {} and {}",
        view.firstMipmapLevel, view.lastMipmapLevel, view.firstLayer, view.lastLayer,
        texture.levels.size(), layers);
  }
  texture.levels.resize(view.lastMipmapLevel + 1);
  texture.levels.erase(texture.levels.begin(), texture.levels.begin() + view.firstMipmapLevel);
  if (!texture.layered) return;
  const uint32_t slices = view.lastLayer - view.firstLayer + 1;
  if (texture.cubemap && slices % 6 != 0) {
    throw Error(Status::InvalidValue, "a view of cubemaps has 6 layers for each, not {}", slices);
  }
  for (engine::TextureLevel& level : texture.levels) {
    level.address += uint64_t{view.firstLayer} * level.height * level.pitch;
    level.slices = slices;
  }
}

Texture in_arrays(std::span<void* const> handles, const CUDA_RESOURCE_VIEW_DESC* view) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = get_array(handles[0])->descriptor;
  Texture texture{.format = to_format(shape.Format, shape.NumChannels),
                  .levels = {},
                  .layered = (shape.Flags & CUDA_ARRAY3D_LAYERED) != 0,
                  .cubemap = (shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0};
  for (const void* handle : handles) {
    const auto array = get_array(handle);
    texture.levels.push_back({array->address, static_cast<uint32_t>(array->descriptor.Width),
                              static_cast<uint32_t>(array->extent.height),
                              static_cast<uint32_t>(array->extent.depth),
                              static_cast<uint32_t>(array->extent.width)});
  }
  if (view != nullptr) narrow_to_view(texture, shape, *view);
  return texture;
}

}  // namespace

Texture texels_of(const machine::Profile& profile, const CUDA_RESOURCE_DESC& resource,
                  const CUDA_RESOURCE_VIEW_DESC* view) {
  require(resource.flags == 0, "the resource's flags must be 0, not {:#x}", resource.flags);
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
    return in_arrays(std::array<void*, 1>{resource.res.array.hArray}, view);
  }
  if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
    return in_arrays(get_mipmap(resource.res.mipmap.hMipmappedArray)->levels, view);
  }
  const auto type = static_cast<unsigned>(resource.resType);
  require(type <= CU_RESOURCE_TYPE_PITCH2D, "invalid resource type {}", type);
  if (view != nullptr) throw Error(Status::InvalidValue, "only an array can have a resource view");
  const ArrayLimits limits = array_limits(profile);
  return resource.resType == CU_RESOURCE_TYPE_LINEAR ? in_linear_memory(resource, limits)
                                                     : in_pitched_memory(resource, limits);
}

}  // namespace softwarp::device
