#include "hostmath/dnn/tensor.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace softwarp::hostmath::dnn {

Tensor Tensor::of(void* data, Type type, std::initializer_list<int64_t> sizes) {
  Tensor shape{.rank = static_cast<int>(sizes.size())};
  std::ranges::copy(sizes, shape.size.begin());
  return shape.row_major(data, type);
}

int64_t Tensor::count(int first) const {
  int64_t product = 1;
  for (int d = first; d < rank; ++d) product *= size[d];
  return product;
}

bool Tensor::has_shape_of(const Tensor& other) const {
  return rank == other.rank && std::equal(size.begin(), size.begin() + rank, other.size.begin());
}

bool Tensor::broadcasts_to(const Tensor& other) const {
  return rank == other.rank &&
         std::equal(size.begin(), size.begin() + rank, other.size.begin(),
                    [](int64_t own, int64_t wanted) { return own == wanted || own == 1; });
}

std::array<int, kMaxDimensions> Tensor::order() const {
  // An insertion sort. Among equal strides, later dimensions count as inner.
  std::array<int, kMaxDimensions> sorted{};
  for (int placed = 0; placed < rank; ++placed) {
    const int d = rank - 1 - placed;
    int i = placed;
    for (; i > 0 && std::abs(stride[sorted[i - 1]]) > std::abs(stride[d]); --i)
      sorted[i] = sorted[i - 1];
    sorted[i] = d;
  }
  return sorted;
}

bool Tensor::is_non_overlapping() const {
  if (count() == 0) return true;
  const auto sorted = order();
  int64_t span = 1;
  for (int i = 0; i < rank; ++i) {
    const int d = sorted[i];
    if (size[d] == 1) continue;
    if (stride[d] < span) return false;
    span = stride[d] * size[d];
  }
  return true;
}

Tensor Tensor::slice(int dimension, int64_t first, int64_t end) const {
  Tensor part = *this;
  if (data != nullptr) part.data += first * stride[dimension] * size_of(type);
  part.size[dimension] = end - first;
  return part;
}

Tensor Tensor::broadcast_to(const Tensor& other) const {
  Tensor spread = *this;
  for (int d = 0; d < rank; ++d) {
    if (std::exchange(spread.size[d], other.size[d]) == 1) spread.stride[d] = 0;
  }
  return spread;
}

Tensor Tensor::flipped(int first) const {
  Tensor mirror = *this;
  for (int d = first; d < rank; ++d) {
    mirror.data += (size[d] - 1) * stride[d] * size_of(type);
    mirror.stride[d] = -stride[d];
  }
  return mirror;
}

Tensor Tensor::packed_like(const Tensor& model, void* memory, Type element) const {
  Tensor packed{static_cast<std::byte*>(memory), element, rank, size};
  const auto sorted = model.order();
  int64_t span = 1;
  for (int i = 0; i < rank; ++i) {
    packed.stride[sorted[i]] = span;
    span *= size[sorted[i]];
  }
  return packed;
}

Tensor Tensor::row_major(void* memory, Type element) const {
  return packed_like(Tensor{.rank = rank}, memory, element);
}

}  // namespace softwarp::hostmath::dnn
