#include "api/runtime12/declarations.h"

namespace softwarp::api::runtime12 {

cudaError_t cudaRuntimeGetVersion(int* version) {
  if (version == nullptr) return cudaErrorInvalidValue;
  *version = CUDART_VERSION;
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime12
