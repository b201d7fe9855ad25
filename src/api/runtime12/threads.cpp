#include "api/runtime12/declarations.h"

// The old names of the cudaDevice* calls, which CUDA 13 removed.
namespace softwarp::api::runtime12 {

cudaError_t cudaThreadExit() { return runtime::cudaDeviceReset(); }

cudaError_t cudaThreadSynchronize() { return runtime::cudaDeviceSynchronize(); }

cudaError_t cudaThreadGetLimit(size_t* value, cudaLimit limit) {
  return runtime::cudaDeviceGetLimit(value, limit);
}

cudaError_t cudaThreadSetLimit(cudaLimit limit, size_t value) {
  return runtime::cudaDeviceSetLimit(limit, value);
}

cudaError_t cudaThreadGetCacheConfig(cudaFuncCache* config) {
  return runtime::cudaDeviceGetCacheConfig(config);
}

cudaError_t cudaThreadSetCacheConfig(cudaFuncCache config) {
  return runtime::cudaDeviceSetCacheConfig(config);
}

}  // namespace softwarp::api::runtime12
