#include "api/arguments/handles.h"
#include "api/runtime12/declarations.h"

namespace softwarp::api::runtime12 {

cudaError_t cudaRuntimeGetVersion(int* version) {
  out(version, "runtimeVersion") = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return runtime::cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

}  // namespace softwarp::api::runtime12
