#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/runtime/declarations.h"
#include "api/translation/memory/pointers.h"
#include "device/allocation/allocate.h"
#include "device/allocation/free.h"
#include "device/allocation/pointers.h"

namespace softwarp::api::runtime {

using device::to_address;
using device::to_pointer;

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  runtime_context();
  return static_cast<cudaError_t>(driver::cuMemGetInfo(free, total));
}

cudaError_t cudaMalloc(void** result, size_t size) {
  require_non_null(result, "devPtr");
  *result = to_pointer(device::allocate_device(runtime_context(), size));
  return cudaSuccess;
}

cudaError_t cudaMallocPitch(void** result, size_t* pitch, size_t width, size_t height) {
  require_non_null(result, "devPtr");
  require_non_null(pitch, "pitch");
  const device::Pitched block = device::allocate_pitched(runtime_context(), width, height, 1);
  *result = to_pointer(block.address);
  *pitch = block.pitch;
  return cudaSuccess;
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* result, cudaExtent extent) {
  require_non_null(result, "pitchedDevPtr");
  const device::Pitched block =
      device::allocate_pitched(runtime_context(), extent.width, extent.height, extent.depth);
  *result = {to_pointer(block.address), block.pitch, extent.width, extent.height};
  return cudaSuccess;
}

cudaError_t cudaMallocManaged(void** result, size_t size, unsigned flags) {
  require_non_null(result, "devPtr");
  *result = to_pointer(device::allocate_managed(runtime_context(), size, flags));
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  device::free_device(runtime_context(), to_address(pointer));
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** result, size_t size, unsigned flags) {
  require_non_null(result, "the result pointer");
  *result = to_pointer(device::allocate_pinned(runtime_context(), size, flags));
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** result, size_t size) {
  return runtime::cudaHostAlloc(result, size, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void* pointer) {
  device::free_pinned(runtime_context(), to_address(pointer));
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  device::register_host(runtime_context(), to_address(pointer), size, flags);
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* pointer) {
  device::unregister_host(runtime_context(), to_address(pointer));
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** result, void* pointer, unsigned flags) {
  runtime_context();
  require_no_flags(flags);
  device::host_allocation(to_address(pointer));
  out(result, "pDevice") = pointer;
  return cudaSuccess;
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  runtime_context();
  out(flags, "pFlags") = device::host_allocation(to_address(pointer)).flags;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const PointerInfo info = pointer_info(pointer);
  out(attributes, "attributes") = {};
  attributes->type = static_cast<cudaMemoryType>(info.type);
  attributes->device = info.device;
  attributes->devicePointer = info.device_pointer;
  attributes->hostPointer = info.host_pointer;
  attributes->localityDomainOrdinal = -1;
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
