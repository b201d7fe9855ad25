#include "hostmath/dnn/blocks.h"

#include <algorithm>
#include <utility>

#include "hostmath/base/convert.h"

namespace softwarp::hostmath::dnn {
namespace {

template <class T>
Matrix gapless(const Blocks::Block& block, T* values) {
  return {
      reinterpret_cast<std::byte*>(values), kTypeOf<T>, block.length, block.lines, 1, block.length};
}

}  // namespace

Blocks::Blocks(std::vector<Tensor> tensors) : tensors_(tensors) {
  const Tensor& leader = tensors.front();
  if (leader.count() == 0) return;
  const auto order = leader.order();
  int rank = 0;
  for (int i = 0; i < leader.rank; ++i) {
    const int d = order[i];
    if (leader.size[d] == 1) continue;
    bool continues = rank > 0;
    for (size_t t = 0; continues && t < tensors.size(); ++t) {
      continues = tensors[t].stride[d] == tensors_[t].stride[rank - 1] * tensors_[t].size[rank - 1];
    }
    for (size_t t = 0; t < tensors.size(); ++t) {
      if (continues) {
        tensors_[t].size[rank - 1] *= leader.size[d];
      } else {
        tensors_[t].size[rank] = leader.size[d];
        tensors_[t].stride[rank] = tensors[t].stride[d];
      }
    }
    if (!continues) ++rank;
  }
  for (Tensor& tensor : tensors_) {
    for (tensor.rank = rank; tensor.rank < 2; ++tensor.rank) {
      tensor.size[tensor.rank] = 1;
      tensor.stride[tensor.rank] = 0;
    }
  }

  // If a tensor is transposed relative to the first, blocks are square, so that whole cache lines
  // of both are used.
  const bool transposes = std::ranges::any_of(
      tensors_, [](const Tensor& tensor) { return tensor.stride[0] > 1 && tensor.stride[1] == 1; });
  const Tensor& shape = tensors_.front();
  side_[0] = std::min(shape.size[0], transposes ? 64 : kLargest);
  side_[1] = std::min(shape.size[1], kLargest / side_[0]);
  count_ = divide_up(shape.size[0], side_[0]) * divide_up(shape.size[1], side_[1]) * shape.count(2);
}

Blocks::Block Blocks::at(int64_t number) const {
  const Tensor& shape = tensors_.front();
  Extents index{};
  for (int d = 0; d < shape.rank; ++d) {
    const int64_t side = d < 2 ? side_[d] : 1;
    const int64_t count = divide_up(shape.size[d], side);
    index[d] = number % count * side;
    number /= count;
  }
  return {std::min(side_[0], shape.size[0] - index[0]),
          std::min(side_[1], shape.size[1] - index[1]), index};
}

Blocks::Placement Blocks::place(size_t tensor, const Block& block) const {
  const Tensor& whole = tensors_[tensor];
  int64_t first = 0;
  for (int d = 0; d < whole.rank; ++d) first += block.index[d] * whole.stride[d];
  return {first, whole.stride[0], whole.stride[1]};
}

Matrix Blocks::matrix(size_t tensor, const Block& block) const {
  const Tensor& whole = tensors_[tensor];
  const Placement where = place(tensor, block);
  return {whole.data + where.first * size_of(whole.type),
          whole.type,
          block.length,
          block.lines,
          where.element_stride,
          where.line_stride};
}

template <class T>
T* Blocks::direct(size_t tensor, const Block& block) const {
  const Matrix m = matrix(tensor, block);
  const bool whole = m.row_stride == 1 && (m.columns == 1 || m.column_stride == m.rows);
  return whole && m.type == kTypeOf<T> ? reinterpret_cast<T*>(m.data) : nullptr;
}

template <class T>
const T* Blocks::read(size_t tensor, const Block& block, T* buffer) const {
  if (const T* own = direct<T>(tensor, block)) return own;
  widen(matrix(tensor, block), gapless(block, buffer));
  return buffer;
}

template <class T>
void Blocks::write(size_t tensor, const Block& block, const T* values) const {
  narrow(gapless(block, const_cast<T*>(values)), matrix(tensor, block));
}

template float* Blocks::direct(size_t, const Block&) const;
template double* Blocks::direct(size_t, const Block&) const;
template const float* Blocks::read(size_t, const Block&, float*) const;
template const double* Blocks::read(size_t, const Block&, double*) const;
template void Blocks::write(size_t, const Block&, const float*) const;
template void Blocks::write(size_t, const Block&, const double*) const;

}  // namespace softwarp::hostmath::dnn
