#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"

// Many runtime calls are a driver call under another name: the handles are the same, and the
// enumerations and structures agree in value and layout. What the runtime adds is lazy set-up.
namespace softwarp::api::runtime {

/// An argument of the runtime's as the driver's type.
template <class To, class From>
To as_driver(From value) {
  if constexpr (std::is_convertible_v<From, To> || std::is_enum_v<To>) {
    return static_cast<To>(value);
  } else {
    if constexpr (std::is_pointer_v<To>) {
      static_assert(sizeof(std::remove_pointer_t<To>) == sizeof(std::remove_pointer_t<From>));
    }
    return reinterpret_cast<To>(value);
  }
}

/// The default streams are those of the current context, so a call that names one needs a context.
template <class T>
void prepare_for(const T& argument) {
  if constexpr (std::is_same_v<T, cudaStream_t>) {
    if (is_default_stream(argument)) runtime_context();
  }
}

/// For a call whose handles say which context it concerns. It leaves the current device untouched.
template <class... Parameters, class... Arguments>
cudaError_t via_driver(CUresult (*entry)(Parameters...), Arguments... arguments) {
  device::Process::initialize();
  (prepare_for(arguments), ...);
  return static_cast<cudaError_t>(entry(as_driver<Parameters>(arguments)...));
}

/// For a call that concerns the current context.
template <class... Parameters, class... Arguments>
cudaError_t via_context(CUresult (*entry)(Parameters...), Arguments... arguments) {
  runtime_context();
  return via_driver(entry, arguments...);
}

}  // namespace softwarp::api::runtime
