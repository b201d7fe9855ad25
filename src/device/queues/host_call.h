#pragma once

// The program's own functions that CUDA calls: host functions, callbacks and destructors.
namespace softwarp::device {

/// The program's own function, from cudaLaunchHostFunc or a host node.
struct HostCall {
  void (*function)(void*) = nullptr;
  void* user_data = nullptr;

  void run() const;
};

/// For a call that is about to block. Throws Error(NotPermitted) inside a HostCall, which could be
/// waiting for itself.
void refuse_in_host_function();

}  // namespace softwarp::device
