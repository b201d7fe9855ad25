#pragma once

#include <cuda.h>

#include <memory>

#include "device/context.h"
#include "device/process.h"
#include "device/streams/stream.h"

// From the program's handles to the device's objects. Each of these throws Error(NotInitialized) in
// a forked child, and those that return a context throw its sticky error.
namespace softwarp::api {

/// The thread's current context. If there is none, initialises the driver and makes the primary
/// context of the thread's device current.
device::Context& runtime_context();

/// The thread's current context. Throws Error(NotInitialized) or Error(InvalidContext).
device::Context& driver_context();

/// The device that runtime_context() would be on. Initialises the driver but makes no context.
device::Device& runtime_device();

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

/// Checks an enumerator, of those that count up from 0. `what` names the argument.
inline void require_at_most(unsigned value, unsigned last, const char* what) {
  require(value <= last, "invalid {} {}", what, value);
}

/// Checks the pointer that NVIDIA's header calls `name`.
inline void require_non_null(const void* pointer, const char* name) {
  require(pointer != nullptr, "{} is null", name);
}

/// Checks a `flags` argument that is reserved for future use.
inline void require_no_flags(unsigned long long flags) {
  require(flags == 0, "flags must be 0, not {:#x}", flags);
}

/// The target of the result pointer that NVIDIA's header calls `name`, which must not be null.
template <class T>
T& out(T* pointer, const char* name) {
  require_non_null(pointer, name);
  return *pointer;
}

/// The same for an argument that the program passes by address.
template <class T>
const T& in(const T* pointer, const char* name) {
  return out(pointer, name);
}

inline void require_at_most(unsigned value, unsigned last) { require(value <= last); }

/// The target of a result pointer. Throws Error(InvalidValue) if it is null.
template <class T>
T& out(T* pointer) {
  if (pointer == nullptr) throw Error(Status::InvalidValue);
  return *pointer;
}

/// The same for an argument that the program passes by address.
template <class T>
const T& in(const T* pointer) {
  return out(pointer);
}

}  // namespace softwarp::api
