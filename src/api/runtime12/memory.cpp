#include "api/arguments/handles.h"
#include "api/runtime12/declarations.h"
#include "api/translation/memory/copy_calls.h"
#include "api/translation/memory/managed.h"
#include "api/translation/memory/pointers.h"

namespace softwarp::api::runtime12 {

using device::to_address;

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const PointerInfo info = pointer_info(pointer);
  out(attributes, "attributes") = {static_cast<cudaMemoryType>(info.type), info.device,
                                   info.device_pointer, info.host_pointer};
  return cudaSuccess;
}

cudaError_t cudaMemcpyBatchAsync(void** to, void** from, size_t* sizes, size_t count,
                                 cudaMemcpyAttributes* attributes, size_t* firsts,
                                 size_t attribute_count, size_t* failed, cudaStream_t stream) {
  copy_batch(runtime_context(), stream,
             {to, from, sizes, count, attributes, firsts, attribute_count}, failed);
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DBatchAsync(size_t count, cudaMemcpy3DBatchOp* operations, size_t* failed,
                                   unsigned long long flags, cudaStream_t stream) {
  copy_box_batch(runtime_context(), stream, operations, count, flags, failed);
  return cudaSuccess;
}

cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice, int ordinal) {
  runtime_context();
  advise(to_address(pointer), size, advice, MemoryLocation::of_device(ordinal));
  return cudaSuccess;
}

cudaError_t cudaMemAdvise_v2(const void* pointer, size_t size, cudaMemoryAdvise advice,
                             cudaMemLocation location) {
  runtime_context();
  advise(to_address(pointer), size, advice, {location.type, location.id});
  return cudaSuccess;
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, int ordinal,
                                 cudaStream_t stream) {
  prefetch(runtime_context(), stream, to_address(pointer), size, MemoryLocation::of_device(ordinal),
           0);
  return cudaSuccess;
}

cudaError_t cudaMemPrefetchAsync_v2(const void* pointer, size_t size, cudaMemLocation location,
                                    unsigned flags, cudaStream_t stream) {
  prefetch(runtime_context(), stream, to_address(pointer), size, {location.type, location.id},
           flags);
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime12
