#include "api/translation/memory/managed.h"
#include "api/arguments/handles.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {

CUresult cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice,
                     CUmemLocation location) {
  driver_context();
  advise(address, size, advice, {location.type, location.id});
  return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUmemLocation location,
                            unsigned flags, CUstream stream) {
  prefetch(driver_context(), stream, address, size, {location.type, location.id}, flags);
  return CUDA_SUCCESS;
}

CUresult cuMemAdvise_v1(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice ordinal) {
  driver_context();
  advise(address, size, advice, MemoryLocation::of_device(ordinal));
  return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync_v1(CUdeviceptr address, size_t size, CUdevice ordinal,
                               CUstream stream) {
  prefetch(driver_context(), stream, address, size, MemoryLocation::of_device(ordinal), 0);
  return CUDA_SUCCESS;
}

CUresult cuMemPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                                 CUmemLocation* locations, size_t* firsts, size_t location_count,
                                 unsigned long long flags, CUstream stream) {
  prefetch_batch(driver_context(), stream, {addresses, sizes, count, flags}, locations, firsts,
                 location_count);
  return CUDA_SUCCESS;
}

CUresult cuMemDiscardBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                                unsigned long long flags, CUstream stream) {
  discard_batch(driver_context(), stream, {addresses, sizes, count, flags});
  return CUDA_SUCCESS;
}

CUresult cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr* addresses, size_t* sizes, size_t count,
                                           CUmemLocation* locations, size_t* firsts,
                                           size_t location_count, unsigned long long flags,
                                           CUstream stream) {
  prefetch_batch(driver_context(), stream, {addresses, sizes, count, flags}, locations, firsts,
                 location_count);
  return CUDA_SUCCESS;
}

CUresult cuMemRangeGetAttribute(void* data, size_t data_size, CUmem_range_attribute attribute,
                                CUdeviceptr address, size_t size) {
  driver_context();
  read_range_attributes(&data, &data_size, &attribute, 1, address, size);
  return CUDA_SUCCESS;
}

CUresult cuMemRangeGetAttributes(void** data, size_t* data_sizes, CUmem_range_attribute* attributes,
                                 size_t count, CUdeviceptr address, size_t size) {
  driver_context();
  read_range_attributes(data, data_sizes, attributes, count, address, size);
  return CUDA_SUCCESS;
}

CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size, unsigned flags) {
  attach(driver_context(), stream, address, size, flags);
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
