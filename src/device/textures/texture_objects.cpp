#include "device/textures/texture_objects.h"

#include <driver_types.h>

#include <cstring>
#include <utility>

#include "device/contexts/context_state.h"
#include "device/textures/texture_resources.h"

namespace softwarp::device {
namespace {

using engine::AddressMode;
using engine::Texture;

AddressMode address_mode(CUaddress_mode given, bool normalized) {
  const auto number = static_cast<unsigned>(given);
  require(number <= CU_TR_ADDRESS_MODE_BORDER, "invalid address mode {}", number);
  const auto mode = static_cast<AddressMode>(given);
  // The runtime's manual: without normalised coordinates, wrap and mirror become clamp.
  return normalized || mode == AddressMode::Border ? mode : AddressMode::Clamp;
}

bool is_linear(CUfilter_mode mode) {
  const auto number = static_cast<unsigned>(mode);
  require(number <= CU_TR_FILTER_MODE_LINEAR, "invalid filter mode {}", number);
  return mode == CU_TR_FILTER_MODE_LINEAR;
}

void set_read_mode(Texture& texture, unsigned flags) {
  const engine::TexelFormat format = texture.format;
  texture.normalized_values = (flags & CU_TRSF_READ_AS_INTEGER) == 0 &&
                              format.kind != engine::ChannelKind::Float && format.channel_bytes < 4;
  texture.srgb = (flags & CU_TRSF_SRGB) != 0 && texture.normalized_values &&
                 format.kind == engine::ChannelKind::Unsigned && format.channel_bytes == 1;
}

void set_addressing(Texture& texture, const CUDA_TEXTURE_DESC& sampling) {
  texture.normalized_coordinates = (sampling.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
  texture.seamless = (sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP) != 0;
  for (size_t axis = 0; axis < texture.address_modes.size(); ++axis) {
    texture.address_modes[axis] = address_mode(sampling.addressMode[axis],
                                               texture.normalized_coordinates && !texture.seamless);
  }
  if (texture.seamless) texture.address_modes.fill(AddressMode::Clamp);
  std::memcpy(texture.border.data(), sampling.borderColor, sizeof sampling.borderColor);
  texture.linear_filter = is_linear(sampling.filterMode);
}

void set_levels(Texture& texture, const CUDA_TEXTURE_DESC& sampling) {
  if (!texture.normalized_coordinates) {
    throw Error(Status::InvalidValue, "a mipmapped array needs normalised coordinates");
  }
  texture.blend_levels = is_linear(sampling.mipmapFilterMode);
  texture.anisotropic = sampling.maxAnisotropy > 1;
  texture.level_bias = sampling.mipmapLevelBias;
  texture.min_level = sampling.minMipmapLevelClamp;
  texture.max_level = sampling.maxMipmapLevelClamp;
}

uint64_t add(Context& context, TextureObject object) {
  return to_address(
      context.state()->textures.add(std::make_shared<const TextureObject>(std::move(object))));
}

}  // namespace

uint64_t create_texture(Context& context, const CUDA_RESOURCE_DESC& resource,
                        const CUDA_TEXTURE_DESC& sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  constexpr unsigned kKnown = CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES |
                              CU_TRSF_SRGB | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION |
                              CU_TRSF_SEAMLESS_CUBEMAP;
  require((sampling.flags & ~kKnown) == 0, "unknown bits in the texture's flags {:#x}",
          sampling.flags);
  TextureObject object{texels_of(context.device().profile(), resource, view), resource, sampling};
  if (view != nullptr) object.view = *view;

  Texture& texture = object.texture;
  if ((sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP) != 0 && !texture.cubemap) {
    throw Error(Status::InvalidValue, "seamless filtering needs a cubemap");
  }
  set_read_mode(texture, sampling.flags);
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    texture.address_modes.fill(AddressMode::Border);
  } else {
    set_addressing(texture, sampling);
  }
  if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) set_levels(texture, sampling);
  if ((texture.linear_filter || texture.blend_levels) && !texture.returns_floats()) {
    throw Error(static_cast<Status>(cudaErrorInvalidFilterSetting),
                "linear filtering needs a texture that returns floats; use point filtering, or "
                "read 8- or 16-bit integers as normalised floats");
  }
  return add(context, std::move(object));
}

uint64_t create_surface(Context& context, const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType != CU_RESOURCE_TYPE_ARRAY) {
    throw Error(Status::InvalidValue, "a surface needs an array, or one level of a mipmapped one");
  }
  TextureObject object{texels_of(context.device().profile(), resource, nullptr), resource};
  object.texture.surface = true;
  return add(context, std::move(object));
}

std::shared_ptr<const TextureObject> get_texture_object(const Context& context, uint64_t handle,
                                                        TextureKind kind) {
  const bool surface = kind == TextureKind::Surface;
  auto object = context.state()->textures.find(to_pointer(handle));
  if (!object || object->texture.surface != surface) {
    throw Error(Status::InvalidValue, "{:#x} is not a live {} object of this context", handle,
                surface ? "surface" : "texture");
  }
  return object;
}

void destroy_texture_object(Context& context, uint64_t handle, TextureKind kind) {
  if (handle == 0) return;
  (void)get_texture_object(context, handle, kind);
  context.drain();
  context.state()->textures.erase(to_pointer(handle));
}

}  // namespace softwarp::device
