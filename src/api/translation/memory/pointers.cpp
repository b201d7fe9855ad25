#include "api/translation/memory/pointers.h"

#include <driver_types.h>

#include <cstring>

#include "api/arguments/handles.h"
#include "device/allocation/ipc.h"
#include "device/allocation/pointers.h"
#include "device/memory/process_memory.h"

namespace softwarp::api {
namespace {

using device::Access;
using device::Allocation;
using device::MemoryKind;

unsigned access_flags(const Allocation& allocation) {
  if (device::reachable(allocation, Access::Write))
    return CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
  return device::reachable(allocation, Access::Read) ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                                                     : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
}

template <class T>
bool store(void* data, bool known, T value, T otherwise = {}) {
  std::memcpy(data, known ? &value : &otherwise, sizeof value);
  return known;
}

/// The manual says "boolean"; the driver's users pass four bytes.
bool store_flag(void* data, bool known, bool value) {
  return store<unsigned>(data, known, value ? 1 : 0);
}

}  // namespace

PointerInfo pointer_info(const void* pointer) {
  const uint64_t address = device::to_address(pointer);
  device::Process::initialize();
  const device::AddressSpace& space = device::process_memory().space();
  void* same = device::to_pointer(address);
  const auto allocation = device::allocation_at(address);
  if (!allocation) return {.host_pointer = space.reserves(address, 1) ? nullptr : same};
  PointerInfo info{cudaMemoryTypeDevice, allocation->device};
  if (allocation->on_host()) info.type = cudaMemoryTypeHost;
  if (allocation->kind == MemoryKind::Managed) info.type = cudaMemoryTypeManaged;
  if (device::reachable(*allocation, Access::Read)) info.device_pointer = same;
  if (allocation->kind != MemoryKind::Device) info.host_pointer = same;
  return info;
}

bool read_pointer_attribute(uint64_t address, CUpointer_attribute attribute, void* data) {
  require_non_null(data, "data");
  const auto found = device::allocation_at(address);
  const bool known = found.has_value();
  const Allocation a = found.value_or(Allocation{});
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return store(data, known, device::to_address(a.context));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return store<unsigned>(data, known, a.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return store(data, known && device::reachable(a, Access::Read), address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return store(data, known && a.kind != MemoryKind::Device, address);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return store_flag(data, known, a.sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return store(data, known, a.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return store_flag(data, known, a.kind == MemoryKind::Managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return store<int>(data, known, a.device, CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return store(data, known, device::attribute_range(a).begin);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return store(data, known, a.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return store(data, known, device::attribute_range(a).size());
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return store(data, known, a.extent);
    case CU_POINTER_ATTRIBUTE_MAPPED: return store_flag(data, known, true);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return store(data, known, access_flags(a));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return store(data, known, device::to_address(a.pool));
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return store<uint64_t>(
          data, known,
          device::is_exportable(address, a) ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : 0);
    case CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL: return store(data, known, -1, -1);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return store_flag(data, known, device::has_ipc_handle(a));
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return store_flag(data, known, false);
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
      throw Error(Status::NotSupported, "P2P tokens are for GPUDirect RDMA, which is unsupported");
  }
  // Quiet, because programs probe for attributes of newer drivers.
  throw Error(Status::InvalidValue, "invalid pointer attribute {}", static_cast<int>(attribute))
      .quiet();
}

}  // namespace softwarp::api
