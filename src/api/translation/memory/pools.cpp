#include "api/translation/memory/pools.h"

#include <driver_types.h>

#include <cstring>
#include <vector>

#include "api/arguments/handles.h"
#include "api/translation/memory/handle_types.h"
#include "device/memory/memory_file.h"
#include "device/memory/pools.h"
#include "device/memory/process_memory.h"

namespace softwarp::api {
namespace {

static_assert(sizeof(CUmemPoolProps) == sizeof(cudaMemPoolProps));
static_assert(sizeof(CUmemAccessDesc) == sizeof(cudaMemAccessDesc));

device::Pools& pools() { return device::process_memory().pools(); }

CUmemoryPool handle_of(const std::shared_ptr<device::Pool>& pool) {
  return static_cast<CUmemoryPool>(pool->handle());
}

int checked_device(int ordinal) { return device::Process::get().device(ordinal).ordinal(); }

int accessing_device(MemoryLocation location) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE,
          "invalid location type {}; it must be a device", location.type);
  return checked_device(location.id);
}

template <class T>
void store(void* value, T result) {
  std::memcpy(value, &result, sizeof result);
}

}  // namespace

int pool_device(MemoryLocation location, int type) {
  const bool on_host =
      location.type == CU_MEM_LOCATION_TYPE_HOST || location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
  if (type == CU_MEM_ALLOCATION_TYPE_MANAGED ||
      (type == CU_MEM_ALLOCATION_TYPE_PINNED && on_host)) {
    throw Error(Status::NotSupported,
                "pools hold device memory only; use cudaMallocHost or cudaMallocManaged");
  }
  require(type == CU_MEM_ALLOCATION_TYPE_PINNED, "invalid allocation type {}; it must be pinned",
          type);
  return accessing_device(location);
}

CUmemoryPool create_pool(const void* properties) {
  require_non_null(properties, "poolProps");
  const auto given = element_of<CUmemPoolProps>(properties, 0);
  const int device = pool_device({given.location.type, given.location.id}, given.allocType);
  if (given.usage != 0)
    throw Error(Status::NotSupported, "a pool cannot decompress; leave usage 0");
  const uint64_t name = asks_for_descriptor(given.handleTypes) ? device::unique_number() : 0;
  return handle_of(pools().create(device, given.maxSize, {.name = name}));
}

void destroy_pool(CUmemoryPool pool) { pools().destroy(pool); }

void trim_pool(CUmemoryPool pool, size_t keep) { pools().get(pool)->trim(keep); }

CUmemoryPool default_pool(int device) {
  return handle_of(pools().default_pool(checked_device(device)));
}

CUmemoryPool current_pool(int device) { return handle_of(pools().current(checked_device(device))); }

void set_current_pool(int device, CUmemoryPool pool) {
  const auto chosen = pools().get(pool);
  require(chosen->device() == checked_device(device), "the pool is on device {}, not {}",
          chosen->device(), device);
  require(!chosen->sharing().imported, "an imported pool cannot be a device's current pool");
  pools().set_current(chosen);
}

void read_pool_attribute(CUmemoryPool pool, int attribute, void* value) {
  require_non_null(value, "value");
  const auto source = pools().get(pool);
  switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
      store(value, source->policy().reuse.at(attribute - 1) ? 1 : 0);
      break;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: store(value, source->policy().release_threshold); break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: store(value, source->usage().reserved); break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: store(value, source->usage().reserved_peak); break;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: store(value, source->usage().used); break;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: store(value, source->usage().used_peak); break;
    case CU_MEMPOOL_ATTR_ALLOCATION_TYPE: store(value, CU_MEM_ALLOCATION_TYPE_PINNED); break;
    case CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES:
      store(value, source->sharing().name != 0 ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                               : CU_MEM_HANDLE_TYPE_NONE);
      break;
    case CU_MEMPOOL_ATTR_LOCATION_ID: store(value, source->device()); break;
    case CU_MEMPOOL_ATTR_LOCATION_TYPE: store(value, CU_MEM_LOCATION_TYPE_DEVICE); break;
    case CU_MEMPOOL_ATTR_MAX_POOL_SIZE: store(value, source->max_bytes()); break;
    case CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED: store(value, 0); break;
    case CU_MEMPOOL_ATTR_LOCALITY_DOMAIN_ID: store(value, -1); break;
    default: throw Error(Status::InvalidValue, "invalid pool attribute {}", attribute);
  }
}

void write_pool_attribute(CUmemoryPool pool, int attribute, const void* value) {
  require_non_null(value, "value");
  const auto target = pools().get(pool);
  device::Pool::Policy policy = target->policy();
  switch (attribute) {
    case CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC:
    case CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES:
      policy.reuse.at(attribute - 1) = element_of<int>(value, 0) != 0;
      target->set_policy(policy);
      break;
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      policy.release_threshold = element_of<uint64_t>(value, 0);
      target->set_policy(policy);
      break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      require(element_of<uint64_t>(value, 0) == 0, "a high watermark can only be reset to 0");
      target->reset_reserved_peak();
      break;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      require(element_of<uint64_t>(value, 0) == 0, "a high watermark can only be reset to 0");
      target->reset_used_peak();
      break;
    default:
      throw Error(Status::InvalidValue, "pool attribute {} is read-only or unknown", attribute);
  }
}

void set_pool_access(CUmemoryPool pool, const void* descriptions, size_t count) {
  const auto target = pools().get(pool);
  require(descriptions != nullptr || count == 0, "the array of access descriptors is null");
  std::vector<device::AccessGrant> grants;
  for (size_t index = 0; index < count; ++index) {
    const auto [location, flags] = element_of<CUmemAccessDesc>(descriptions, index);
    const int device = accessing_device({location.type, location.id});
    const bool write = flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    const bool read = write || flags == CU_MEM_ACCESS_FLAGS_PROT_READ;
    require(read || flags == CU_MEM_ACCESS_FLAGS_PROT_NONE, "invalid access flags {:#x}",
            static_cast<unsigned>(flags));
    grants.push_back({device, read, write});
  }
  target->set_access(grants);
}

int pool_access(CUmemoryPool pool, MemoryLocation location) {
  const auto source = pools().get(pool);
  const device::DeviceSet bit = device::device_bit(accessing_device(location));
  if ((source->writers() & bit) != 0) return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return (source->readers() & bit) != 0 ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                        : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

}  // namespace softwarp::api
