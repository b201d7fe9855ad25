#include <algorithm>
#include <climits>

#include "api/driver/declarations.h"
#include "api/entry/call.h"
#include "api/runtime/declarations.h"

namespace softwarp::api::runtime {

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  if (flags == cudaEnableDefault && per_thread_default_stream()) {
    flags = cudaEnablePerThreadDefaultStream;
  }
  // The flags, the statuses and these errors have the same numbers in both APIs.
  auto found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  const auto clamped = static_cast<int>(std::min<unsigned>(version, INT_MAX));
  const CUresult result = driver::cuGetProcAddress(name, function, clamped, flags, &found);
  if (status != nullptr) *status = static_cast<cudaDriverEntryPointQueryResult>(found);
  return static_cast<cudaError_t>(result);
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return runtime::cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

/// Silent, like cuGetExportTable.
cudaError_t cudaGetExportTable(const void** table, const cudaUUID_t* /*id*/) {
  if (table != nullptr) *table = nullptr;
  return cudaErrorNotSupported;
}

}  // namespace softwarp::api::runtime
