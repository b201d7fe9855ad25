#include "device/textures/arrays.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "device/allocation/free.h"
#include "device/memory/process_memory.h"
#include "device/streams/capture.h"
#include "device/textures/array_limits.h"

namespace softwarp::device {
namespace {

bool within(const CUDA_ARRAY3D_DESCRIPTOR& shape, const Dim3& limit) {
  return shape.Width <= limit.x && shape.Height <= limit.y && shape.Depth <= limit.z;
}

/// The table of valid extents in the manual's entry for cuArray3DCreate.
bool valid_shape(const CUDA_ARRAY3D_DESCRIPTOR& shape, const ArrayLimits& limits) {
  const auto has = [&](unsigned flag) { return (shape.Flags & flag) != 0; };
  const bool layered = has(CUDA_ARRAY3D_LAYERED);
  const bool surface = has(CUDA_ARRAY3D_SURFACE_LDST);
  if (shape.Width == 0) return false;
  if (has(CUDA_ARRAY3D_TEXTURE_GATHER)) {
    return !layered && !has(CUDA_ARRAY3D_CUBEMAP) && shape.Height != 0 &&
           within(shape, limits.gather);
  }
  if (has(CUDA_ARRAY3D_CUBEMAP)) {
    const bool whole_cubes = layered ? shape.Depth != 0 && shape.Depth % 6 == 0 : shape.Depth == 6;
    return shape.Width == shape.Height && whole_cubes && within(shape, limits.cubemap);
  }
  if (layered) return shape.Depth != 0 && within(shape, limits.layered);
  if (shape.Height == 0) return within(shape, surface ? limits.surface_1d : limits.texture_1d);
  if (shape.Depth == 0) return within(shape, limits.texture_2d);
  return within(shape, limits.texture_3d) ||
         (!surface && within(shape, limits.texture_3d_alternate));
}

void check_shape(const CUDA_ARRAY3D_DESCRIPTOR& shape, const ArrayLimits& limits) {
  constexpr unsigned kKnown = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST |
                              CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER;
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) {
    throw Error(Status::NotSupported, "sparse and deferred-mapping arrays are unsupported");
  }
  require((shape.Flags & ~kKnown) == 0, "unknown bits in the array flags {:#x}", shape.Flags);
  (void)array_element_bytes(shape.Format, shape.NumChannels);
  if (!valid_shape(shape, limits)) {
    throw Error(Status::InvalidValue, "an array with flags {:#x} cannot be {} x {} x {}",
                shape.Flags, shape.Width, shape.Height, shape.Depth);
  }
}

void* add_array(Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape, bool is_level) {
  refuse_if_unsafe_during_capture();
  const uint32_t element = array_element_bytes(shape.Format, shape.NumChannels);
  const Extent extent{shape.Width * element, std::max<uint64_t>(shape.Height, 1),
                      std::max<uint64_t>(shape.Depth, 1)};
  ContextMemory& memory = context.memory();
  const uint64_t address = memory.allocate_internal(extent.bytes());
  return process_memory().arrays().add(
      std::make_shared<const Array>(Array{shape, element, extent, address, &memory, is_level}));
}

void await_array_users(const Context& context, const void* handle) {
  const auto storage = process_memory().space().find(get_array(handle)->address);
  if (!storage) throw Error(Status::InvalidHandle, "the array has been destroyed");
  await_users(context, *storage);
}

void remove_array(Context& context, const void* handle) {
  context.memory().free_internal(process_memory().arrays().take(handle)->address);
}

}  // namespace

uint32_t array_element_bytes(CUarray_format format, unsigned channels) {
  require(channels == 1 || channels == 2 || channels == 4,
          "an element has 1, 2 or 4 channels, not {}", channels);
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4 * channels;
    default: break;
  }
  require(format >= CU_AD_FORMAT_UNORM_INT_101010_2 && format <= CU_AD_FORMAT_SNORM_INT16X4,
          "invalid array format {:#x}", static_cast<int>(format));
  throw Error(Status::NotSupported,
              "array format {:#x} is unsupported; use a plain integer, half or float format",
              static_cast<int>(format));
}

void* create_array(Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  check_shape(shape, array_limits(context.device().profile()));
  return add_array(context, shape, false);
}

void destroy_array(Context& context, const void* handle) {
  if (get_array(handle)->is_level) {
    throw Error(Status::InvalidValue,
                "a mipmap level cannot be destroyed alone; destroy its mipmapped array");
  }
  await_array_users(context, handle);
  remove_array(context, handle);
}

void* create_mipmap(Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  const ArrayLimits limits = array_limits(context.device().profile());
  check_shape(shape, limits);
  const bool depth_counts_layers =
      (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const size_t longest =
      std::max({shape.Width, shape.Height, depth_counts_layers ? 0 : shape.Depth});
  if (longest > limits.mipmapped.x) {
    throw Error(Status::InvalidValue, "a mipmapped array is at most {} elements across, not {}",
                limits.mipmapped.x, longest);
  }
  levels = std::clamp<unsigned>(levels, 1, std::bit_width(longest));

  MipmappedArray mipmap{.levels = {}, .owner = &context.memory()};
  const auto halve = [](size_t& extent) { extent = extent > 1 ? extent / 2 : extent; };
  try {
    for (CUDA_ARRAY3D_DESCRIPTOR level = shape; mipmap.levels.size() < levels;) {
      mipmap.levels.push_back(add_array(context, level, true));
      halve(level.Width);
      halve(level.Height);
      if (!depth_counts_layers) halve(level.Depth);
    }
  } catch (const Error&) {
    for (const void* level : mipmap.levels) remove_array(context, level);
    throw;
  }
  return process_memory().mipmaps().add(std::make_shared<const MipmappedArray>(std::move(mipmap)));
}

void destroy_mipmap(Context& context, const void* handle) {
  await_array_users(context, get_mipmap(handle)->levels[0]);
  const auto mipmap = process_memory().mipmaps().take(handle);
  for (const void* level : mipmap->levels) remove_array(context, level);
}

void* mipmap_level(const void* handle, unsigned level) {
  const auto mipmap = get_mipmap(handle);
  if (level >= mipmap->levels.size()) {
    throw Error(Status::InvalidValue, "the mipmapped array has levels 0 to {}, and no level {}",
                mipmap->levels.size() - 1, level);
  }
  return mipmap->levels[level];
}

std::shared_ptr<const MipmappedArray> get_mipmap(const void* handle) {
  return process_memory().mipmaps().get(handle);
}

std::shared_ptr<const Array> get_array(const void* handle) {
  return process_memory().arrays().get(handle);
}

}  // namespace softwarp::device
