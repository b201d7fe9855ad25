#include "api/entry/status_codes.h"

#include <cublas_api.h>
#include <cuda.h>
#include <driver_types.h>
#include <nccl.h>
#include <nvml.h>

#include "collectives/failure.h"

namespace softwarp::api {
namespace {

/// The two sets agree, except for the runtime's own codes, which all lie below cudaErrorNoDevice.
int driver_code(int code) {
  switch (code) {
    case cudaErrorInvalidSymbol: return CUDA_ERROR_NOT_FOUND;
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_INVALID_HANDLE;
    case cudaErrorMemoryAllocation:
    case cudaErrorInitializationError:
    case cudaErrorCudartUnloading: return code;
    default: return code < cudaErrorNoDevice ? int{CUDA_ERROR_INVALID_VALUE} : code;
  }
}

int nvml_code(int code) {
  switch (code) {
    case cudaErrorInvalidValue:
    case cudaErrorInvalidDevice:
    case cudaErrorInvalidResourceHandle: return NVML_ERROR_INVALID_ARGUMENT;
    case cudaErrorMemoryAllocation: return NVML_ERROR_MEMORY;
    case cudaErrorInitializationError: return NVML_ERROR_UNINITIALIZED;
    case cudaErrorSymbolNotFound: return NVML_ERROR_NOT_FOUND;
    case cudaErrorNotSupported: return NVML_ERROR_NOT_SUPPORTED;
    default: return NVML_ERROR_UNKNOWN;
  }
}

int cublas_code(int code) {
  switch (code) {
    case cudaErrorInvalidValue: return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorMemoryAllocation: return CUBLAS_STATUS_ALLOC_FAILED;
    case cudaErrorInitializationError:
    case cudaErrorNoDevice: return CUBLAS_STATUS_NOT_INITIALIZED;
    case cudaErrorNotSupported: return CUBLAS_STATUS_NOT_SUPPORTED;
    case cudaErrorNoKernelImageForDevice: return CUBLAS_STATUS_ARCH_MISMATCH;
    case cudaErrorUnknown: return CUBLAS_STATUS_INTERNAL_ERROR;
    default: return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

int nccl_code(Status status) {
  namespace ranks = collectives;
  if (status == ranks::kSystemFailure) return ncclSystemError;
  if (status == ranks::kTimeout) return ncclTimeout;
  if (status == ranks::kRemoteFailure || status == ranks::kBrokenConnection) return ncclRemoteError;
  switch (status) {
    case Status::InvalidValue:
    case Status::InvalidHandle: return ncclInvalidArgument;
    case ranks::kMisuse:
    case Status::NotSupported: return ncclInvalidUsage;
    case Status::Unknown: return ncclInternalError;
    default: return ncclUnhandledCudaError;
  }
}

/// What a library listed in tools/apigen returns for each kind of failure.
struct Codes {
  int invalid;
  int out_of_memory;
  int not_initialized;
  int not_supported;
  int old_card;
  int internal;
  int execution;
};

Codes codes_of(entry::Family family) {
  switch (family) {
#include "api/entry/codes.inc"
    default: __builtin_unreachable();
  }
}

int library_code(const Codes& codes, int code) {
  switch (code) {
    case cudaErrorInvalidValue:
    case cudaErrorInvalidResourceHandle: return codes.invalid;
    case cudaErrorMemoryAllocation: return codes.out_of_memory;
    case cudaErrorInitializationError:
    case cudaErrorNoDevice: return codes.not_initialized;
    case cudaErrorNotSupported: return codes.not_supported;
    case cudaErrorNoKernelImageForDevice: return codes.old_card;
    case cudaErrorUnknown: return codes.internal;
    default: return codes.execution;
  }
}

}  // namespace

int status_code(entry::Family family, Status status) {
  const int code = static_cast<int>(status);
  if (code >= kFirstOwnStatus) return code - kFirstOwnStatus;
  switch (family) {
    case entry::Family::Driver: return driver_code(code);
    case entry::Family::Nvml: return nvml_code(code);
    case entry::Family::Cublas: return cublas_code(code);
    case entry::Family::Nccl: return nccl_code(status);
    case entry::Family::Runtime: return code;
    default: return library_code(codes_of(family), code);
  }
}

}  // namespace softwarp::api
