// Versions, and the names of statuses.

#include <array>

#include "api/arguments/handles.h"
#include "api/cublas/declarations.h"
#include "api/entry/call.h"

namespace softwarp::api::cublas {
namespace {

struct Release {
  int major;
  int minor;
  int patch;
  int runtime;

  [[nodiscard]] int number() const { return major * 10000 + minor * 100 + patch; }
};

/// The release whose interface the caller's library has.
Release release() {
  if (caller_cuda_major() == 12) return {12, 9, 1, 12090};
  return {CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH, CUDA_VERSION};
}

cublasStatus_t get_property(libraryPropertyType type, int* value) {
  switch (type) {
    case MAJOR_VERSION: out(value, "value") = release().major; return CUBLAS_STATUS_SUCCESS;
    case MINOR_VERSION: out(value, "value") = release().minor; return CUBLAS_STATUS_SUCCESS;
    case PATCH_LEVEL: out(value, "value") = release().patch; return CUBLAS_STATUS_SUCCESS;
  }
  throw Error(Status::InvalidValue, "invalid library property type {}", static_cast<int>(type));
}

struct StatusText {
  cublasStatus_t status;
  const char* name;
  const char* meaning;
};

StatusText text_of(cublasStatus_t status) {
#define SOFTWARP_STATUS(name, meaning) \
  StatusText { CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, meaning }
  static constexpr std::array kTexts = {
      SOFTWARP_STATUS(SUCCESS, "success"),
      SOFTWARP_STATUS(NOT_INITIALIZED, "the library is not initialized"),
      SOFTWARP_STATUS(ALLOC_FAILED, "out of memory"),
      SOFTWARP_STATUS(INVALID_VALUE, "an argument has an invalid value"),
      SOFTWARP_STATUS(ARCH_MISMATCH, "the device lacks a feature that the call needs"),
      SOFTWARP_STATUS(MAPPING_ERROR, "device memory could not be accessed"),
      SOFTWARP_STATUS(EXECUTION_FAILED, "the work could not run on the device"),
      SOFTWARP_STATUS(INTERNAL_ERROR, "internal error"),
      SOFTWARP_STATUS(NOT_SUPPORTED, "the operation is not supported"),
      SOFTWARP_STATUS(LICENSE_ERROR, "the operation needs a license"),
  };
#undef SOFTWARP_STATUS
  for (const StatusText& text : kTexts) {
    if (text.status == status) return text;
  }
  return {status, "unrecognized status", "unrecognized status"};
}

}  // namespace

// NVIDIA's library takes a null handle here.
cublasStatus_t cublasGetVersion_v2(cublasHandle_t /*handle*/, int* version) {
  out(version, "version") = release().number();
  return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion() { return release().number(); }

size_t cublasGetCudartVersion() { return release().runtime; }

size_t cublasLtGetCudartVersion() { return release().runtime; }

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  return get_property(type, value);
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int* value) {
  return get_property(type, value);
}

const char* cublasGetStatusName(cublasStatus_t status) { return text_of(status).name; }

const char* cublasLtGetStatusName(cublasStatus_t status) { return text_of(status).name; }

const char* cublasGetStatusString(cublasStatus_t status) { return text_of(status).meaning; }

const char* cublasLtGetStatusString(cublasStatus_t status) { return text_of(status).meaning; }

}  // namespace softwarp::api::cublas
