#include "api/translation/memory/fills.h"
#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "device/memory/allocation.h"

namespace softwarp::api::runtime {
namespace {

FillDescription box(const cudaPitchedPtr& memory, int value, const cudaExtent& extent) {
  return {.address = device::to_address(memory.ptr),
          .value = static_cast<unsigned char>(value),
          .width = extent.width,
          .height = extent.height,
          .depth = extent.depth,
          .pitch = memory.pitch,
          .rows = memory.ysize};
}

}  // namespace

cudaError_t cudaMemset(void* pointer, int value, size_t size) {
  fill_sync(runtime_context(), box({pointer, 0, 0, 0}, value, {size, 1, 1}));
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t size, cudaStream_t stream) {
  fill_async(runtime_context(), stream, box({pointer, 0, 0, 0}, value, {size, 1, 1}));
  return cudaSuccess;
}

cudaError_t cudaMemset2D(void* pointer, size_t pitch, int value, size_t width, size_t height) {
  fill_sync(runtime_context(), box({pointer, pitch, 0, 0}, value, {width, height, 1}));
  return cudaSuccess;
}

cudaError_t cudaMemset2DAsync(void* pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  fill_async(runtime_context(), stream, box({pointer, pitch, 0, 0}, value, {width, height, 1}));
  return cudaSuccess;
}

cudaError_t cudaMemset3D(cudaPitchedPtr memory, int value, cudaExtent extent) {
  fill_sync(runtime_context(), box(memory, value, extent));
  return cudaSuccess;
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr memory, int value, cudaExtent extent,
                              cudaStream_t stream) {
  fill_async(runtime_context(), stream, box(memory, value, extent));
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
