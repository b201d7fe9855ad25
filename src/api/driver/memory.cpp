#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/translation/memory/pointers.h"
#include "device/allocation/allocate.h"
#include "device/allocation/free.h"
#include "device/allocation/pointers.h"
#include "device/contexts/thread_state.h"
#include "device/memory/process_memory.h"

namespace softwarp::api::driver {
namespace {

/// Finalizers free from threads that have no context; the allocation's context is then used.
device::Context& context_for_freeing(uint64_t address) {
  const auto allocation = device::process_memory().space().find(address);
  if (device::this_thread().current() == nullptr && allocation && allocation->context != nullptr) {
    return to_context(static_cast<CUcontext>(allocation->context));
  }
  return driver_context();
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const int ordinal = driver_context().device().ordinal();
  const auto usage = device::process_memory().space().usage(ordinal);
  if (free != nullptr) *free = usage.total - usage.used;
  if (total != nullptr) *total = usage.total;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* result, size_t size) {
  device::Context& context = driver_context();
  require_non_null(result, "dptr");
  require(size != 0, "bytesize is 0");
  *result = device::allocate_device(context, size);
  return CUDA_SUCCESS;
}

CUresult cuMemAllocPitch(CUdeviceptr* result, size_t* pitch, size_t width, size_t height,
                         unsigned element_bytes) {
  device::Context& context = driver_context();
  require_non_null(result, "dptr");
  require_non_null(pitch, "pPitch");
  require(width != 0, "WidthInBytes is 0");
  require(height != 0, "Height is 0");
  require(element_bytes == 4 || element_bytes == 8 || element_bytes == 16,
          "ElementSizeBytes must be 4, 8 or 16, not {}", element_bytes);
  const device::Pitched block = device::allocate_pitched(context, width, height, 1);
  *result = block.address;
  *pitch = block.pitch;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr* result, size_t size, unsigned flags) {
  device::Context& context = driver_context();
  require_non_null(result, "dptr");
  require(size != 0, "bytesize is 0");
  *result = device::allocate_managed(context, size, flags);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  device::free_device(context_for_freeing(address), address);
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  driver_context();
  const auto allocation = device::allocation_at(address);
  if (!allocation || !allocation->holds(address, 1)) {
    throw Error(Status::NotFound, "dptr {:#x} is not in any allocation", address).quiet();
  }
  if (base != nullptr) *base = allocation->address;
  if (size != nullptr) *size = allocation->size;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** result, size_t size, unsigned flags) {
  device::Context& context = driver_context();
  require_non_null(result, "pp");
  *result = device::to_pointer(device::allocate_pinned(context, size, flags));
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** result, size_t size) {
  return driver::cuMemHostAlloc(result, size, 0);
}

CUresult cuMemFreeHost(void* pointer) {
  const uint64_t address = device::to_address(pointer);
  device::free_pinned(context_for_freeing(address), address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* pointer, size_t size, unsigned flags) {
  device::register_host(driver_context(), device::to_address(pointer), size, flags);
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* pointer) {
  const uint64_t address = device::to_address(pointer);
  device::unregister_host(context_for_freeing(address), address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* result, void* pointer, unsigned flags) {
  driver_context();
  require_no_flags(flags);
  device::host_allocation(device::to_address(pointer));
  out(result, "pdptr") = device::to_address(pointer);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned* flags, void* pointer) {
  driver_context();
  out(flags, "pFlags") = device::host_allocation(device::to_address(pointer)).flags;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) driver_context();
  if (!read_pointer_attribute(address, attribute, data)) {
    // Quiet: this is how programs tell device pointers from host pointers.
    throw Error(Status::InvalidValue, "ptr {:#x} is unknown to CUDA, or has no attribute {}",
                address, static_cast<int>(attribute))
        .quiet();
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  require(count != 0, "numAttributes is 0");
  require_non_null(attributes, "attributes");
  require_non_null(data, "data");
  // Unlike the call above, this one gives null values for a pointer that CUDA does not know.
  for (unsigned i = 0; i < count; ++i)
    (void)read_pointer_attribute(address, attributes[i], data[i]);
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
  device::AddressSpace& space = device::process_memory().space();
  const auto allocation = space.find(address);
  require(allocation.has_value(), "ptr {:#x} is not in any allocation", address);
  require_non_null(value, "value");
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
          "attribute {} cannot be set; only CU_POINTER_ATTRIBUTE_SYNC_MEMOPS can",
          static_cast<int>(attribute));
  const bool set = *static_cast<const unsigned char*>(value) != 0;
  space.update(allocation->address, [&](device::Allocation& entry) { entry.sync_memops = set; });
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
