#pragma once

#include <cstddef>
#include <cstring>

#include "support/error.h"

// Checks of plain arguments: pointers, flags and enumerators. They throw Error(InvalidValue).
namespace softwarp::api {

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

/// Element `index` of an array of T, or of the other API's type with the same layout.
template <class T>
T element_of(const void* array, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace softwarp::api
