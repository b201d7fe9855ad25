// The version, errors and memory.

#include <algorithm>

#include "api/arguments/handles.h"
#include "api/entry/call.h"
#include "api/math/host_math.h"
#include "api/nccl/objects.h"
#include "device/allocation/allocate.h"
#include "device/allocation/free.h"

namespace softwarp::api::nccl {

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_nccl_message().data(); }

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error";
    case ncclSystemError: return "unhandled system error";
    case ncclInternalError: return "internal error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "remote process exited or there was a network error";
    case ncclInProgress: return "NCCL operation in progress";
    case ncclTimeout: return "timeout";
    default: return "unknown result code";
  }
}

ncclResult_t ncclGetVersion(int* version) {
  out(version, "version") = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclSetEncryption(const ncclEncryptionConfig_t* config) {
  check_initialized(in(config, "config"), "NCCL_ENCRYPTION_CONFIG_INITIALIZER");
  if (config->mode == NCCL_ENCRYPTION_MODE_NONE) return ncclSuccess;
  throw Error(Status::NotSupported, "encryption is not supported; use a trusted network");
}

ncclResult_t ncclMemAlloc(void** pointer, size_t size) {
  void*& result = out(pointer, "ptr");
  result = device::to_pointer(device::allocate_device(runtime_context(), size));
  return ncclSuccess;
}

ncclResult_t ncclMemFree(void* pointer) {
  device::free_device(runtime_context(), device::to_address(pointer));
  return ncclSuccess;
}

// Registration saves NCCL a copy. Softwarp uses every buffer in place, so it only checks and
// records.
ncclResult_t ncclCommRegister(ncclComm_t handle, void* buffer, size_t size, void** registration) {
  const auto comm = to_comm(handle);
  const auto bytes = static_cast<int64_t>(std::min<size_t>(size, INT64_MAX));
  Bounds(comm->communicator->context()).check("buff", buffer, 1, bytes, Use::Read);
  const std::scoped_lock lock(comm->mutex);
  comm->registrations.insert(out(registration, "handle") = device::new_handle());
  return ncclSuccess;
}

ncclResult_t ncclCommDeregister(ncclComm_t handle, void* registration) {
  const auto comm = to_comm(handle);
  const std::scoped_lock lock(comm->mutex);
  if (registration == nullptr || comm->registrations.erase(registration) != 0) return ncclSuccess;
  throw Error(collectives::kInvalidUsage, "the handle is not registered with this communicator");
}

// A communicator holds none of the card's memory.
ncclResult_t ncclCommMemStats(ncclComm_t handle, ncclCommMemStat_t statistic, uint64_t* value) {
  to_comm(handle);
  require_at_most(statistic, ncclStatGpuMemTotal, "statistic");
  out(value, "value") = 0;
  return ncclSuccess;
}

}  // namespace softwarp::api::nccl
