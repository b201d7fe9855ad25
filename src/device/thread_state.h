#pragma once

#include <cuda.h>

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "support/dim3.h"

namespace softwarp::device {

class Context;
class Stream;

/// What stands between <<< and >>>, on its way to the kernel's host stub.
struct CallConfiguration {
  Dim3 grid;
  Dim3 block;
  size_t shared_bytes = 0;
  CUstream stream = nullptr;
};

/// What CUDA keeps for each host thread.
struct ThreadState {
  std::vector<Context*> contexts;  ///< A stack: the last is current.
  int default_device = 0;          ///< Where the runtime goes when no context is current.
  std::map<const Context*, std::shared_ptr<Stream>> default_streams;
  std::vector<CallConfiguration> configurations;  ///< A stack: arguments may launch kernels too.
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  bool in_host_function = false;

  [[nodiscard]] Context* current() const { return contexts.empty() ? nullptr : contexts.back(); }
  /// Replaces the top of the stack, or pops it for null.
  void set_current(Context* context);
};

/// The calling thread's state. Unlike a thread_local, it is still there in static destructors.
ThreadState& this_thread();

/// For a call that is about to block: throws Error(NotPermitted) in a host function.
void refuse_in_host_function();

}  // namespace softwarp::device
