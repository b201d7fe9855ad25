#include "api/driver/declarations.h"

namespace softwarp::api::driver {

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
