#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "hostmath/dnn/tensor.h"

namespace softwarp::hostmath::dnn {

/// Cuts tensors of one shape into corresponding small 2-D blocks, in the first tensor's memory
/// order.
class Blocks {
 public:
  static constexpr int64_t kLargest = 4096;  ///< Elements in a block.

  /// `lines` rows of `length` elements, which run along the innermost dimensions.
  struct Block {
    int64_t length;
    int64_t lines;
    Extents index;
  };

  /// A block's offset and strides in one tensor, in elements.
  struct Placement {
    int64_t first;
    int64_t element_stride;
    int64_t line_stride;
  };

  explicit Blocks(std::vector<Tensor> tensors);

  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] Block at(int64_t number) const;
  [[nodiscard]] Placement place(size_t tensor, const Block& block) const;

  /// The block's address in the tensor, if it is contiguous there and of type T. Otherwise null.
  template <class T>
  [[nodiscard]] T* direct(size_t tensor, const Block& block) const;

  /// The block's values, contiguous: in place if possible, or else converted into `buffer`.
  template <class T>
  [[nodiscard]] const T* read(size_t tensor, const Block& block, T* buffer) const;

  template <class T>
  void write(size_t tensor, const Block& block, const T* values) const;

 private:
  [[nodiscard]] Matrix matrix(size_t tensor, const Block& block) const;

  std::vector<Tensor> tensors_;  // With dimensions merged where they can be, and innermost first.
  std::array<int64_t, 2> side_{};
  int64_t count_ = 0;
};

template <class T>
struct alignas(64) BlockBuffer : std::array<T, Blocks::kLargest> {};

}  // namespace softwarp::hostmath::dnn
