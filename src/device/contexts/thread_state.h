#pragma once

#include <cuda.h>

#include <cstddef>
#include <vector>

#include "support/dim3.h"

namespace softwarp::device {

class Context;
class Device;

/// The arguments of <<<...>>>, between __cudaPushCallConfiguration and the kernel's host stub.
struct CallConfiguration {
  Dim3 grid;
  Dim3 block;
  size_t shared_bytes = 0;
  CUstream stream = nullptr;
};

/// What CUDA keeps for each host thread.
struct ThreadState {
  std::vector<Context*> contexts;  ///< A stack: the last is current.
  int default_device = 0;          ///< The runtime's device if no context is current.
  std::vector<CallConfiguration> configurations;  ///< A stack: arguments may launch kernels too.
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

  [[nodiscard]] Context* current() const { return contexts.empty() ? nullptr : contexts.back(); }
  /// Replaces the top of the stack, or pops it for null.
  void set_current(Context* context);
};

/// The calling thread's state. Unlike a thread_local, it is still there in static destructors.
ThreadState& this_thread();

/// The device of the thread's current context, or else its default device. Initialises the driver
/// but creates no context.
Device& current_device();

}  // namespace softwarp::device
