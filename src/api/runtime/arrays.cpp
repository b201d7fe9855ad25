#include "device/textures/arrays.h"
#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "api/translation/textures/channels.h"

namespace softwarp::api::runtime {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* result, const cudaChannelFormatDesc* channels,
                              cudaExtent extent, unsigned flags) {
  device::Context& context = runtime_context();
  require_non_null(result, "array");
  const auto [format, count] = to_element_format(in(channels, "desc"));
  *result = static_cast<cudaArray_t>(device::create_array(
      context, {extent.width, extent.height, extent.depth, format, count, flags}));
  return cudaSuccess;
}

cudaError_t cudaMallocArray(cudaArray_t* result, const cudaChannelFormatDesc* channels,
                            size_t width, size_t height, unsigned flags) {
  return runtime::cudaMalloc3DArray(result, channels, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  device::Context& context = runtime_context();
  if (array != nullptr) device::destroy_array(context, array);
  return cudaSuccess;
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags,
                             cudaArray_t array) {
  runtime_context();
  const CUDA_ARRAY3D_DESCRIPTOR shape = device::get_array(array)->descriptor;
  if (channels != nullptr) *channels = to_channels({shape.Format, shape.NumChannels});
  if (extent != nullptr) *extent = {shape.Width, shape.Height, shape.Depth};
  if (flags != nullptr) *flags = shape.Flags;
  return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
  runtime_context();
  const CUDA_ARRAY3D_DESCRIPTOR shape = device::get_array(array)->descriptor;
  out(channels, "desc") = to_channels({shape.Format, shape.NumChannels});
  return cudaSuccess;
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* result,
                                     const cudaChannelFormatDesc* channels, cudaExtent extent,
                                     unsigned levels, unsigned flags) {
  device::Context& context = runtime_context();
  require_non_null(result, "mipmappedArray");
  const auto [format, count] = to_element_format(in(channels, "desc"));
  *result = static_cast<cudaMipmappedArray_t>(device::create_mipmap(
      context, {extent.width, extent.height, extent.depth, format, count, flags}, levels));
  return cudaSuccess;
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t* result, cudaMipmappedArray_const_t mipmap,
                                       unsigned level) {
  runtime_context();
  out(result, "levelArray") = static_cast<cudaArray_t>(device::mipmap_level(mipmap, level));
  return cudaSuccess;
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  device::Context& context = runtime_context();
  if (mipmap != nullptr) device::destroy_mipmap(context, mipmap);
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
