#include <cuda.h>

#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"

namespace softwarp::api::runtime {

cudaError_t cudaDriverGetVersion(int* version) {
  out(version, "driverVersion") = CUDA_VERSION;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  out(version, "runtimeVersion") = CUDART_VERSION;
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
