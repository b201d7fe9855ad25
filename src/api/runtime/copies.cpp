#include "api/translation/memory/copies.h"
#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "api/translation/memory/copy_calls.h"

namespace softwarp::api::runtime {
namespace {

CopyOperand memory(const void* pointer, size_t pitch) {
  return {.address = device::to_address(pointer), .pitch = pitch};
}

CopyOperand on_device(const void* pointer, int ordinal) {
  (void)device::Process::get().device(ordinal);
  return {.address = device::to_address(pointer), .on_device = true};
}

/// Unlike the 3D calls, these refuse a kind that puts an array on the host.
void apply_direction(CopyOperand& to, CopyOperand& from, cudaMemcpyKind kind) {
  apply_kind(kind, to, from);
  const auto on_host = [](const CopyOperand& side) {
    return side.array != nullptr && !side.on_device;
  };
  if (kind != cudaMemcpyDefault && (on_host(to) || on_host(from))) {
    throw Error(Status::InvalidMemcpyDirection, "kind {} places a CUDA array on the host",
                static_cast<int>(kind));
  }
}

CheckedCopy rectangle(CopyOperand to, CopyOperand from, size_t width, size_t height,
                      cudaMemcpyKind kind) {
  apply_direction(to, from, kind);
  return box_copy(to, from, {width, height});
}

CheckedCopy contiguous(CopyOperand to, CopyOperand from, size_t size, cudaMemcpyKind kind) {
  apply_direction(to, from, kind);
  return linear_copy(to, from, size);
}

}  // namespace

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, linear_copy(to, from, size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream, linear_copy(to, from, size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                           size_t size) {
  device::Context& context = runtime_context();
  copy_sync(context, linear_copy(on_device(to, to_device), on_device(from, from_device), size));
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                size_t size, cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream,
             linear_copy(on_device(to, to_device), on_device(from, from_device), size));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context,
            rectangle(memory(to, to_pitch), memory(from, from_pitch), width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream,
             rectangle(memory(to, to_pitch), memory(from, from_pitch), width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, rectangle(array_operand(to, x, y), memory(from, pitch), width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                     size_t pitch, size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream,
             rectangle(array_operand(to, x, y), memory(from, pitch), width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, rectangle(memory(to, pitch), array_operand(from, x, y), width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                       size_t y, size_t width, size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream,
             rectangle(memory(to, pitch), array_operand(from, x, y), width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                     cudaArray_const_t from, size_t from_x, size_t from_y,
                                     size_t width, size_t height, cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, rectangle(array_operand(to, to_x, to_y), array_operand(from, from_x, from_y),
                               width, height, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t size,
                              cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, contiguous(array_operand(to, x, y), memory(from, 0), size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                   size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream, contiguous(array_operand(to, x, y), memory(from, 0), size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, contiguous(memory(to, 0), array_operand(from, x, y), size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t x, size_t y,
                                     size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream, contiguous(memory(to, 0), array_operand(from, x, y), size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                                   size_t from_x, size_t from_y, size_t size, cudaMemcpyKind kind) {
  device::Context& context = runtime_context();
  copy_sync(context, contiguous(array_operand(to, to_x, to_y), array_operand(from, from_x, from_y),
                                size, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* description) {
  device::Context& context = runtime_context();
  copy_sync(context, to_copy(in(description, "p")));
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* description, cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream, to_copy(in(description, "p")));
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* description) {
  device::Context& context = runtime_context();
  copy_sync(context, to_copy(in(description, "p")));
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* description, cudaStream_t stream) {
  device::Context& context = runtime_context();
  copy_async(context, stream, to_copy(in(description, "p")));
  return cudaSuccess;
}

cudaError_t cudaMemcpyBatchAsync(void* const* to, const void* const* from, const size_t* sizes,
                                 size_t count, cudaMemcpyAttributes* attributes, size_t* firsts,
                                 size_t attribute_count, cudaStream_t stream) {
  copy_batch(runtime_context(), stream,
             {to, from, sizes, count, attributes, firsts, attribute_count}, nullptr);
  return cudaSuccess;
}

cudaError_t cudaMemcpyWithAttributesAsync(void* to, const void* from, size_t size,
                                          cudaMemcpyAttributes* attributes, cudaStream_t stream) {
  copy_with_attributes(runtime_context(), stream, device::to_address(to), device::to_address(from),
                       size, attributes);
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DBatchAsync(size_t count, cudaMemcpy3DBatchOp* operations,
                                   unsigned long long flags, cudaStream_t stream) {
  copy_box_batch(runtime_context(), stream, operations, count, flags, nullptr);
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DWithAttributesAsync(cudaMemcpy3DBatchOp* operation,
                                            unsigned long long flags, cudaStream_t stream) {
  copy_box_with_attributes(runtime_context(), stream, operation, flags);
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
