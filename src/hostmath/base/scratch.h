#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "engine/pool/scratch.h"
#include "hostmath/base/matrix.h"

namespace softwarp::hostmath {

/// An uninitialised buffer, aligned to a cache line, for one temporary matrix at a time. Large ones
/// come from the engine's pool.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(int64_t bytes) { reserve(bytes); }

  /// A packed column-major matrix. The buffer's previous contents are lost.
  Matrix matrix(Type type, int64_t rows, int64_t columns);

  template <class T = std::byte>
  [[nodiscard]] T* get() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  void reserve(size_t bytes);

  std::unique_ptr<std::byte[]> small_;  // NOLINT(*-avoid-c-arrays)
  engine::Scratch large_;
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace softwarp::hostmath
