#include "api/common/arrays.h"

#include <algorithm>

#include "api/common/allocations.h"
#include "api/common/device_attributes.h"
#include "api/common/handles.h"
#include "device/graphs/capture_hooks.h"

namespace softwarp::api {
namespace {

bool within(const CUDA_ARRAY3D_DESCRIPTOR& shape, const Dim3& limit) {
  return shape.Width <= limit.x && shape.Height <= limit.y && shape.Depth <= limit.z;
}

/// The table of valid extents in the manual's entry for cuArray3DCreate.
bool valid_shape(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const auto has = [&](unsigned flag) { return (shape.Flags & flag) != 0; };
  const bool layered = has(CUDA_ARRAY3D_LAYERED);
  const bool surface = has(CUDA_ARRAY3D_SURFACE_LDST);
  const ArrayLimits& limits = kArrayLimits;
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
  if (shape.Height == 0) return within(shape, surface ? limits.surface_line : limits.line);
  if (shape.Depth == 0) return within(shape, limits.plane);
  return within(shape, limits.volume) || (!surface && within(shape, limits.deep_volume));
}

}  // namespace

uint32_t array_element_bytes(CUarray_format format, unsigned channels) {
  require(channels == 1 || channels == 2 || channels == 4);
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
  require(format >= CU_AD_FORMAT_UNORM_INT_101010_2 && format <= CU_AD_FORMAT_SNORM_INT16X4);
  throw Error(Status::NotSupported,
              "array format {:#x} is unsupported; use a plain integer, half or float format",
              static_cast<int>(format));
}

void* create_array(device::Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  constexpr unsigned kKnown = CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST |
                              CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER;
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) {
    throw Error(Status::NotSupported, "sparse and deferred-mapping arrays are unsupported");
  }
  require((shape.Flags & ~kKnown) == 0);
  const uint32_t element = array_element_bytes(shape.Format, shape.NumChannels);
  if (!valid_shape(shape)) {
    throw Error(Status::InvalidValue, "an array with flags {:#x} cannot be {} x {} x {}",
                shape.Flags, shape.Width, shape.Height, shape.Depth);
  }
  device::refuse_if_unsafe_during_capture();
  const device::Extent extent{shape.Width * element, std::max<uint64_t>(shape.Height, 1),
                              std::max<uint64_t>(shape.Depth, 1)};
  device::ContextMemory& memory = context.memory();
  const uint64_t address = memory.allocate_internal(extent.bytes());
  return process_memory().arrays().add(std::make_shared<const device::Array>(
      device::Array{shape, element, extent, address, &memory}));
}

void destroy_array(device::Context& context, const void* handle) {
  const auto storage = process_memory().space().find(to_array(handle)->address);
  if (!storage) throw Error(Status::InvalidHandle);
  await_users(context, *storage);
  context.memory().free_internal(process_memory().arrays().take(handle)->address);
}

std::shared_ptr<const device::Array> to_array(const void* handle) {
  return process_memory().arrays().get(handle);
}

CopyOperand array_operand(const void* handle, uint64_t x_bytes, uint64_t y) {
  if (handle == nullptr) throw Error(Status::InvalidHandle);
  return {.array = handle, .x = x_bytes, .y = y};
}

}  // namespace softwarp::api
