#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/translation/error_text.h"

namespace softwarp::api::driver {

CUresult cuGetErrorName(CUresult error, const char** name) {
  out(name, "pStr") = driver_error_name(error);
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  out(text, "pStr") = driver_error_name(error) != nullptr ? error_description(error) : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace softwarp::api::driver
