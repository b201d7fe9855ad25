#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <utility>

namespace softwarp {

/// Why a call failed. The numbers are cudaError_t's, which CUresult shares where it has the code.
enum class Status : int {
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidConfiguration = 9,
  InvalidPitchValue = 12,
  InvalidSymbol = 13,
  InvalidChannelDescriptor = 20,
  InvalidMemcpyDirection = 21,
  MissingConfiguration = 52,
  InvalidDeviceFunction = 98,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidImage = 200,
  InvalidContext = 201,
  NoKernelImage = 209,
  UnsupportedLimit = 215,
  PeerAccessUnsupported = 217,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  FileNotFound = 301,
  InvalidHandle = 400,
  IllegalState = 401,
  LossyQuery = 402,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  PeerAccessAlreadyEnabled = 704,
  PeerAccessNotEnabled = 705,
  ContextIsDestroyed = 709,
  Assert = 710,
  HostMemoryAlreadyRegistered = 712,
  HostMemoryNotRegistered = 713,
  HardwareStackError = 714,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  InvalidAddressSpace = 717,
  InvalidPc = 718,
  LaunchFailure = 719,
  CooperativeLaunchTooLarge = 720,
  TensorMemoryLeak = 721,
  NotPermitted = 800,
  NotSupported = 801,
  StreamCaptureUnsupported = 900,
  StreamCaptureInvalidated = 901,
  StreamCaptureMerge = 902,
  StreamCaptureUnmatched = 903,
  StreamCaptureUnjoined = 904,
  StreamCaptureIsolation = 905,
  StreamCaptureImplicit = 906,
  CapturedEvent = 907,
  StreamCaptureWrongThread = 908,
  GraphExecUpdateFailure = 910,
  InvalidClusterSize = 912,
  Unknown = 999,
};

/// The one exception of every layer. An entry point returns its status and prints its message,
/// which says what is wrong and why.
class Error : public std::exception {
 public:
  template <class... Args>
  Error(Status status, fmt::format_string<Args...> format, Args&&... args)
      : status_(status), message_(fmt::format(format, std::forward<Args>(args)...)) {}

  /// For a status that correct programs provoke on purpose, as when they probe a pointer. The
  /// message goes to CUDA's error log, but is not printed.
  [[nodiscard]] Error quiet() && {
    quiet_ = true;
    return std::move(*this);
  }

  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] bool is_quiet() const { return quiet_; }
  [[nodiscard]] const std::string& message() const { return message_; }
  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }

 private:
  Status status_;
  bool quiet_ = false;
  std::string message_;
};

/// Out of line, so that a check costs its caller only a test and a call.
[[noreturn]] void throw_error(Status status, fmt::string_view format, fmt::format_args args);

/// Throws an Error with this status and message unless `valid`.
template <class... Args>
void require(bool valid, Status status, fmt::format_string<Args...> format, Args&&... args) {
  if (!valid) throw_error(status, format, fmt::make_format_args(args...));
}

/// Throws Error(InvalidValue) with this message unless `valid`.
template <class... Args>
void require(bool valid, fmt::format_string<Args...> format, Args&&... args) {
  if (!valid) throw_error(Status::InvalidValue, format, fmt::make_format_args(args...));
}

}  // namespace softwarp
