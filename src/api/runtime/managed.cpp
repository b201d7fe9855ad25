#include "api/translation/memory/managed.h"
#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "device/memory/allocation.h"

namespace softwarp::api::runtime {

using device::to_address;

cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice,
                          cudaMemLocation location) {
  runtime_context();
  advise(to_address(pointer), size, advice, {location.type, location.id});
  return cudaSuccess;
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, cudaMemLocation location,
                                 unsigned flags, cudaStream_t stream) {
  prefetch(runtime_context(), stream, to_address(pointer), size, {location.type, location.id},
           flags);
  return cudaSuccess;
}

cudaError_t cudaMemPrefetchBatchAsync(void** addresses, size_t* sizes, size_t count,
                                      cudaMemLocation* locations, size_t* firsts,
                                      size_t location_count, unsigned long long flags,
                                      cudaStream_t stream) {
  prefetch_batch(runtime_context(), stream, {addresses, sizes, count, flags}, locations, firsts,
                 location_count);
  return cudaSuccess;
}

cudaError_t cudaMemDiscardBatchAsync(void** addresses, size_t* sizes, size_t count,
                                     unsigned long long flags, cudaStream_t stream) {
  discard_batch(runtime_context(), stream, {addresses, sizes, count, flags});
  return cudaSuccess;
}

cudaError_t cudaMemDiscardAndPrefetchBatchAsync(void** addresses, size_t* sizes, size_t count,
                                                cudaMemLocation* locations, size_t* firsts,
                                                size_t location_count, unsigned long long flags,
                                                cudaStream_t stream) {
  prefetch_batch(runtime_context(), stream, {addresses, sizes, count, flags}, locations, firsts,
                 location_count);
  return cudaSuccess;
}

cudaError_t cudaMemRangeGetAttribute(void* data, size_t data_size, cudaMemRangeAttribute attribute,
                                     const void* pointer, size_t size) {
  runtime_context();
  read_range_attributes(&data, &data_size, &attribute, 1, to_address(pointer), size);
  return cudaSuccess;
}

cudaError_t cudaMemRangeGetAttributes(void** data, size_t* data_sizes,
                                      cudaMemRangeAttribute* attributes, size_t count,
                                      const void* pointer, size_t size) {
  runtime_context();
  read_range_attributes(data, data_sizes, attributes, count, to_address(pointer), size);
  return cudaSuccess;
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t size,
                                     unsigned flags) {
  attach(runtime_context(), stream, to_address(pointer), size, flags);
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
