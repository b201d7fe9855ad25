// What cuSOLVER and cuSPARSE say of themselves. Frameworks ask as they start, long before they
// would compute with these libraries.

#include "api/arguments/handles.h"
#include "api/cusolver/declarations.h"
#include "api/cusparse/declarations.h"
#include "api/entry/call.h"
#include "api/math/release.h"

namespace softwarp::api {
namespace {

/// The older soname answers as CUDA 12.9's library does.
Release solver_release() {
  if (caller_cuda_major() == 12) return {11, 7, 5};
  return {CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH};
}

constexpr Release kSparseRelease{CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR, CUSPARSE_VER_PATCH};

}  // namespace

namespace cusolver {

cusolverStatus_t cusolverGetVersion(int* version) {
  out(version, "version") = solver_release().number();
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverGetProperty(libraryPropertyType type, int* value) {
  out(value, "value") = solver_release().property(type);
  return CUSOLVER_STATUS_SUCCESS;
}

}  // namespace cusolver

namespace cusparse {

cusparseStatus_t cusparseGetProperty(libraryPropertyType type, int* value) {
  out(value, "value") = kSparseRelease.property(type);
  return CUSPARSE_STATUS_SUCCESS;
}

const char* cusparseGetErrorName(cusparseStatus_t status) {
  switch (status) {
#include "api/cusparse/error_names.inc"
  }
  return "unrecognized error code";
}

const char* cusparseGetErrorString(cusparseStatus_t status) {
  return cusparse::cusparseGetErrorName(status);
}

}  // namespace cusparse
}  // namespace softwarp::api
