#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "support/error.h"

// cuBLASLt passes every attribute as bytes, in a buffer of exactly its size.
namespace softwarp::api::cublas {

using Bytes = std::span<std::byte>;

template <class T>
Bytes bytes_of(T& value) {
  return {reinterpret_cast<std::byte*>(&value), sizeof(T)};
}

inline Error unknown_attribute(int attribute) {
  return {Status::InvalidValue, "attribute {} is unknown or not supported", attribute};
}

inline void check_buffer(Bytes stored, const void* buffer, size_t size) {
  require(size == stored.size(), "sizeInBytes is {}, but the attribute has {} bytes", size,
          stored.size());
  require(buffer != nullptr, "buf is null");
}

inline void set_bytes(Bytes stored, const void* buffer, size_t size) {
  check_buffer(stored, buffer, size);
  std::memcpy(stored.data(), buffer, size);
}

/// A size of zero asks only how large the attribute is.
inline void get_bytes(Bytes stored, void* buffer, size_t size, size_t* written) {
  if (size != 0 || written == nullptr) {
    check_buffer(stored, buffer, size);
    std::memcpy(buffer, stored.data(), size);
  }
  if (written != nullptr) *written = stored.size();
}

}  // namespace softwarp::api::cublas
