#pragma once

#include <memory>

#include "hostmath/dnn/convolution/convolution.h"

namespace softwarp::hostmath::dnn {

/// Computes the tiles of one convolution, each on the calling thread alone. No tensor of a tile is
/// empty, and the filter is not flipped.
class Convolver {
 public:
  Convolver() = default;
  Convolver(const Convolver&) = delete;
  Convolver& operator=(const Convolver&) = delete;
  virtual ~Convolver() = default;

  /// Overwrites the tile's y or x. Several threads may call it at once.
  virtual void compute(const Convolution& tile) = 0;

  /// Adds the tile's share of the filter's gradient to a sum, which `finish` leaves in w.
  virtual void accumulate(const Convolution& tile) = 0;
  virtual void finish() {}
};

/// For non-overlapping F32 tensors.
std::unique_ptr<Convolver> make_onednn_convolver();

/// Whether each image can be viewed as a channels x positions matrix.
bool is_matrix(const Tensor& tensor);
/// Whether it is an unpadded, unstrided 1x1 convolution whose filter and images can be viewed as
/// matrices, as the next convolver requires.
bool is_1x1_gemm(const Convolution& convolution);
std::unique_ptr<Convolver> make_gemm_1x1_convolver();

/// For row-major F64 tensors, which oneDNN cannot convolve. It also emulates an fp16 accumulator.
std::unique_ptr<Convolver> make_im2col_convolver();

}  // namespace softwarp::hostmath::dnn
