#include "api/translation/memory/copies.h"
#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/translation/memory/copy_calls.h"

namespace softwarp::api::driver {
namespace {

CopyOperand on_host(const void* pointer) { return {.address = device::to_address(pointer)}; }

CopyOperand on_device(CUdeviceptr address) { return {.address = address, .on_device = true}; }

CopyOperand in_context(CUdeviceptr address, CUcontext owner) {
  to_context(owner);
  return on_device(address);
}

}  // namespace

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, linear_copy(to, from, size, cudaMemcpyDefault));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, linear_copy(to, from, size, cudaMemcpyDefault));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, linear_copy(on_device(to), on_host(from), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, linear_copy(on_device(to), on_host(from), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, linear_copy(on_host(to), on_device(from), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, linear_copy(on_host(to), on_device(from), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, linear_copy(on_device(to), on_device(from), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, linear_copy(on_device(to), on_device(from), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_owner, CUdeviceptr from, CUcontext from_owner,
                      size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, linear_copy(in_context(to, to_owner), in_context(from, from_owner), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_owner, CUdeviceptr from,
                           CUcontext from_owner, size_t size, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream,
             linear_copy(in_context(to, to_owner), in_context(from, from_owner), size));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoA(CUarray to, size_t offset, const void* from, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, box_copy(array_operand(to, offset, 0), on_host(from), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoAAsync(CUarray to, size_t offset, const void* from, size_t size,
                           CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, box_copy(array_operand(to, offset, 0), on_host(from), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAtoH(void* to, CUarray from, size_t offset, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, box_copy(on_host(to), array_operand(from, offset, 0), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAtoHAsync(void* to, CUarray from, size_t offset, size_t size, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, box_copy(on_host(to), array_operand(from, offset, 0), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoA(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, box_copy(array_operand(to, offset, 0), on_device(from), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAtoD(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context, box_copy(on_device(to), array_operand(from, offset, 0), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAtoA(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  device::Context& context = driver_context();
  copy_sync(context,
            box_copy(array_operand(to, to_offset, 0), array_operand(from, from_offset, 0), {size}));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* description) {
  device::Context& context = driver_context();
  copy_sync(context, to_copy(in(description, "pCopy")));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* description, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, to_copy(in(description, "pCopy")));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* description) {
  return driver::cuMemcpy2D(description);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* description) {
  device::Context& context = driver_context();
  copy_sync(context, to_copy(in(description, "pCopy")));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* description, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, to_copy(in(description, "pCopy")));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* description) {
  device::Context& context = driver_context();
  copy_sync(context, to_copy(in(description, "pCopy")));
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* description, CUstream stream) {
  device::Context& context = driver_context();
  copy_async(context, stream, to_copy(in(description, "pCopy")));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyBatchAsync_v1(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                               CUmemcpyAttributes* attributes, size_t* firsts,
                               size_t attribute_count, size_t* failed, CUstream stream) {
  copy_batch(driver_context(), stream,
             {to, from, sizes, count, attributes, firsts, attribute_count}, failed);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attributes, size_t* firsts, size_t attribute_count,
                            CUstream stream) {
  return cuMemcpyBatchAsync_v1(to, from, sizes, count, attributes, firsts, attribute_count, nullptr,
                               stream);
}

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                                     CUmemcpyAttributes* attributes, CUstream stream) {
  copy_with_attributes(driver_context(), stream, to, from, size, attributes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3DBatchAsync_v1(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, size_t* failed,
                                 unsigned long long flags, CUstream stream) {
  copy_box_batch(driver_context(), stream, operations, count, flags, failed);
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3DBatchAsync(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations,
                              unsigned long long flags, CUstream stream) {
  return cuMemcpy3DBatchAsync_v1(count, operations, nullptr, flags, stream);
}

CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP* operation, unsigned long long flags,
                                       CUstream stream) {
  copy_box_with_attributes(driver_context(), stream, operation, flags);
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
