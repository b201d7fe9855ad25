#include "api/arguments/handles.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {

CUresult cuDriverGetVersion(int* version) {
  out(version, "driverVersion") = CUDA_VERSION;
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
