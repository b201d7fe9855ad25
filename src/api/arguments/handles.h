#pragma once

#include <cuda.h>

#include <memory>

#include "api/arguments/checks.h"
#include "device/contexts/context.h"
#include "device/contexts/process.h"
#include "device/streams/stream.h"

// From the program's handles to the device's objects. Each of these throws Error(NotInitialized) in
// a forked child, and those that return a context throw its sticky error.
namespace softwarp::api {

/// The thread's current context. If there is none, initialises the driver and makes the primary
/// context of the thread's device current.
device::Context& runtime_context();

/// The thread's current context. Throws Error(NotInitialized) or Error(InvalidContext).
device::Context& driver_context();

/// Throws Error(InvalidContext) for a handle that names none.
device::Context& to_context(CUcontext handle);

/// The default streams are `context`'s; null is the per-thread one during a _ptsz or _ptds call.
/// Any other stream may belong to another context. Throws Error(InvalidHandle).
std::shared_ptr<device::Stream> to_stream(device::Context& context, CUstream handle);

/// The same, with the current context needed only for a default stream. Throws the sticky error of
/// the stream's context.
std::shared_ptr<device::Stream> to_stream(CUstream handle);
[[nodiscard]] bool is_default_stream(CUstream handle);

/// The object behind any other handle.
template <class T>
std::shared_ptr<T> lookup(const void* handle, Status missing = Status::InvalidHandle) {
  device::Process::get();
  return device::handles<T>().get(handle, missing);
}

}  // namespace softwarp::api
