#include "api/translation/error_text.h"

#include <driver_types.h>

namespace softwarp::api {

const char* driver_error_name(int code) {
  switch (code) {
#include "api/driver/error_names.inc"
    default: return nullptr;
  }
}

const char* runtime_error_name(int code) {
  switch (code) {
#include "api/runtime/error_names.inc"
    default: return nullptr;
  }
}

const char* error_description(int code) {
  switch (code) {
    // Programs and their tests look for these in CUDA's wording.
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInitializationError: return "initialization error";
    case cudaErrorCudartUnloading: return "driver shutting down";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorNoKernelImageForDevice:
      return "no kernel image is available for execution on the device";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorSymbolNotFound: return "named symbol not found";
    case cudaErrorNotReady: return "device not ready";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorLaunchOutOfResources: return "too many resources requested for launch";
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorMisalignedAddress: return "misaligned address";
    case cudaErrorLaunchFailure: return "unspecified launch failure";
    case cudaErrorNotSupported: return "operation not supported";
    case cudaErrorUnknown: return "unknown error";

    case cudaErrorInvalidPitchValue: return "the pitch is out of range";
    case cudaErrorInvalidSymbol: return "not a device symbol";
    case cudaErrorInvalidHostPointer: return "not a valid host pointer";
    case cudaErrorInvalidDevicePointer: return "not a valid device pointer";
    case cudaErrorInvalidChannelDescriptor: return "the channel format is not valid";
    case cudaErrorInvalidMemcpyDirection: return "the copy's direction is not valid";
    case cudaErrorInsufficientDriver: return "the driver is older than the runtime";
    case cudaErrorMissingConfiguration: return "the launch has no configuration";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorInvalidKernelImage: return "the module's image is not valid";
    case cudaErrorDeviceUninitialized: return "invalid device context";
    case cudaErrorUnsupportedLimit: return "the device has no such limit";
    case cudaErrorPeerAccessUnsupported: return "these devices cannot be peers";
    case cudaErrorInvalidPtx: return "the PTX could not be compiled";
    case cudaErrorUnsupportedPtxVersion: return "the PTX version is too new";
    case cudaErrorInvalidSource: return "the kernel's source is not valid";
    case cudaErrorFileNotFound: return "no such file";
    case cudaErrorOperatingSystem: return "a call to the operating system failed";
    case cudaErrorIllegalState: return "the object's state does not allow this call";
    case cudaErrorLossyQuery: return "the answer would leave information out";
    case cudaErrorLaunchTimeout: return "the kernel ran for too long";
    case cudaErrorPeerAccessAlreadyEnabled: return "peer access is already enabled";
    case cudaErrorPeerAccessNotEnabled: return "peer access is not enabled";
    case cudaErrorSetOnActiveProcess: return "this cannot be set once the context is active";
    case cudaErrorContextIsDestroyed: return "the context has been destroyed";
    case cudaErrorHostMemoryAlreadyRegistered:
      return "some of this host memory is already registered";
    case cudaErrorHostMemoryNotRegistered: return "this host memory is not registered";
    case cudaErrorHardwareStackError: return "a kernel overflowed its stack";
    case cudaErrorIllegalInstruction: return "a kernel ran an illegal instruction";
    case cudaErrorInvalidAddressSpace: return "a kernel used an address in the wrong state space";
    case cudaErrorInvalidPc: return "a kernel jumped to an invalid address";
    case cudaErrorCooperativeLaunchTooLarge: return "too many blocks in cooperative launch";
    case cudaErrorTensorMemoryLeak: return "tensor memory not completely freed";
    case cudaErrorNotPermitted: return "operation not permitted";
    case cudaErrorStreamCaptureUnsupported:
      return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated:
      return "an earlier error has spoilt this stream capture";
    case cudaErrorStreamCaptureMerge: return "this would merge two stream captures";
    case cudaErrorStreamCaptureUnmatched: return "the capture did not begin in this stream";
    case cudaErrorStreamCaptureUnjoined: return "a captured stream was not joined back";
    case cudaErrorStreamCaptureIsolation: return "this would depend on work outside the capture";
    case cudaErrorStreamCaptureImplicit:
      return "this would make the legacy stream depend on a capture";
    case cudaErrorCapturedEvent: return "the event was recorded during a capture";
    case cudaErrorStreamCaptureWrongThread: return "the capture began in another thread";
    case cudaErrorTimeout: return "the wait timed out";
    case cudaErrorGraphExecUpdateFailure:
      return "the executable graph cannot be updated in this way";
    case cudaErrorInvalidClusterSize: return "the cluster size is not valid";
    default: break;
  }
  // Softwarp never returns the others, so their names will do.
  const char* name = runtime_error_name(code);
  return name != nullptr ? name : driver_error_name(code);
}

}  // namespace softwarp::api
