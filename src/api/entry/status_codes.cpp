#include "api/entry/status_codes.h"

#include <cuda.h>
#include <driver_types.h>
#include <nvml.h>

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

[[maybe_unused]] int library_code(const Codes& codes, int code) {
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
    case entry::Family::Runtime: return code;
#include "api/entry/codes.inc"
    default: __builtin_unreachable();  // A library that this build leaves out.
  }
}

}  // namespace softwarp::api
