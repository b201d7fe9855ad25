#pragma once

#include <cstdint>
#include <utility>

#include "hostmath/dnn/pointwise.h"
#include "hostmath/dnn/tensor.h"
#include "hostmath/dnn/window.h"

// Convolutions of one to three spatial dimensions, and their gradients.
namespace softwarp::hostmath::dnn {

enum class Pass : uint8_t { Forward, BackwardData, BackwardFilter };

/// y = x * w, or one of its gradients. In a backward pass y is dy, and x or w is the result, dx or
/// dw. x is N x C x ..., y is N x K x ..., and w is K x C/groups x ....
struct Convolution {
  Pass pass = Pass::Forward;
  Tensor x;
  Tensor w;
  Tensor y;
  Window window = {};
  bool flips = false;  ///< Flips the filter: a true convolution, not a cross-correlation.
  Rounding rounding = Rounding::None;

  [[nodiscard]] int64_t groups() const { return x.size[1] / w.size[1]; }

  [[nodiscard]] const Tensor& result() const {
    return pass == Pass::Forward ? y : pass == Pass::BackwardData ? x : w;
  }
  [[nodiscard]] Tensor& result() { return const_cast<Tensor&>(std::as_const(*this).result()); }
};

/// Loads what convolutions need, or throws. Lets a caller report a broken installation early.
void prepare_convolutions();

/// Computes on all cores, and stores to `target`. Only the shape of convolution.result() is used.
/// Scratch memory is a tile and at most three filters for each thread, whatever the batch size.
void convolve(Convolution convolution, Target target);

}  // namespace softwarp::hostmath::dnn
