#include "api/common/arrays.h"

#include <algorithm>
#include <array>
#include <utility>

#include "api/common/handles.h"
#include "api/runtime/declarations.h"

namespace softwarp::api::runtime {
namespace {

struct Format {
  CUarray_format format;
  cudaChannelFormatKind kind;
  int bits;
};

constexpr std::array<Format, 8> kFormats{{
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
}};

/// The format, and the number of channels: 1, 2 or 4, all of one width.
std::pair<CUarray_format, unsigned> to_format(const cudaChannelFormatDesc& channels) {
  if (channels.f > cudaChannelFormatKindNone) {
    throw Error(Status::NotSupported,
                "channel format kind {} is unsupported; use signed, unsigned or float",
                static_cast<int>(channels.f));
  }
  const auto [x, y, z, w, kind] = channels;
  const bool regular = z == w && ((z == 0 && (y == 0 || y == x)) || (z == x && y == x));
  for (const Format& each : kFormats) {
    if (regular && each.kind == kind && each.bits == x) return {each.format, (x + y + z + w) / x};
  }
  throw Error(Status::InvalidChannelDescriptor);
}

cudaChannelFormatDesc to_channels(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const Format& format = *std::ranges::find(kFormats, shape.Format, &Format::format);
  const auto bits = [&](unsigned channel) { return channel < shape.NumChannels ? format.bits : 0; };
  return {bits(0), bits(1), bits(2), bits(3), format.kind};
}

}  // namespace

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* result, const cudaChannelFormatDesc* channels,
                              cudaExtent extent, unsigned flags) {
  device::Context& context = runtime_context();
  require(result != nullptr);
  const auto [format, count] = to_format(out(channels));
  *result = static_cast<cudaArray_t>(
      create_array(context, {extent.width, extent.height, extent.depth, format, count, flags}));
  return cudaSuccess;
}

cudaError_t cudaMallocArray(cudaArray_t* result, const cudaChannelFormatDesc* channels,
                            size_t width, size_t height, unsigned flags) {
  return runtime::cudaMalloc3DArray(result, channels, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  device::Context& context = runtime_context();
  if (array != nullptr) destroy_array(context, array);
  return cudaSuccess;
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags,
                             cudaArray_t array) {
  runtime_context();
  const CUDA_ARRAY3D_DESCRIPTOR shape = to_array(array)->descriptor;
  if (channels != nullptr) *channels = to_channels(shape);
  if (extent != nullptr) *extent = {shape.Width, shape.Height, shape.Depth};
  if (flags != nullptr) *flags = shape.Flags;
  return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
  runtime_context();
  out(channels) = to_channels(to_array(array)->descriptor);
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
