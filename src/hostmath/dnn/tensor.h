#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "hostmath/base/matrix.h"

/// The layers of neural networks, on host memory. Elements are F16, BF16, F32 or F64. A layer
/// computes in double if its tensors are F64, and otherwise in float.
namespace softwarp::hostmath::dnn {

inline constexpr int kMaxDimensions = 8;
using Extents = std::array<int64_t, kMaxDimensions>;

template <class T>
inline constexpr Type kTypeOf = std::is_same_v<T, double> ? Type::F64 : Type::F32;

/// A view of host memory. Strides count elements, and may be zero or negative.
struct Tensor {
  std::byte* data = nullptr;
  Type type = Type::F32;
  int rank = 0;
  Extents size{};
  Extents stride{};

  /// A row-major tensor.
  static Tensor of(void* data, Type type, std::initializer_list<int64_t> sizes);

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data);
  }

  /// The product of the sizes, from dimension `first` on.
  [[nodiscard]] int64_t count(int first = 0) const;
  [[nodiscard]] bool has_shape_of(const Tensor& other) const;
  /// Whether every size is either `other`'s or 1.
  [[nodiscard]] bool broadcasts_to(const Tensor& other) const;
  /// Whether each dimension, in order of stride, fits within one stride of the next. No two
  /// elements then share an address.
  [[nodiscard]] bool is_non_overlapping() const;
  /// The dimensions, from the smallest stride to the largest.
  [[nodiscard]] std::array<int, kMaxDimensions> order() const;

  [[nodiscard]] Tensor slice(int dimension, int64_t first, int64_t end) const;
  [[nodiscard]] Tensor broadcast_to(const Tensor& other) const;
  /// With the dimensions from `first` on running backwards.
  [[nodiscard]] Tensor flipped(int first) const;
  /// A packed tensor of this shape at `memory`, with its dimensions in `model`'s memory order.
  [[nodiscard]] Tensor packed_like(const Tensor& model, void* memory, Type element) const;
  /// A packed tensor of this shape at `memory`, with the last dimension innermost.
  [[nodiscard]] Tensor row_major(void* memory, Type element) const;
};

}  // namespace softwarp::hostmath::dnn
