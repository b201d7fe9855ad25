#pragma once

#include "api/cudnn/objects.h"
#include "hostmath/dnn/pointwise.h"

namespace softwarp::api::cudnn {

/// What an activation descriptor holds.
struct Activation {
  cudnnActivationMode_t mode;
  cudnnNanPropagation_t nan;
  double coefficient;
  double swish_beta = 1;

  static const Activation& of(cudnnActivationDescriptor_t descriptor) {
    return value_of<Activation>(descriptor, "the activation descriptor");
  }

  [[nodiscard]] hostmath::dnn::PostOp forward() const;

  /// The backward step: multiplies by the derivative at input `x`, whose output was `y`.
  [[nodiscard]] hostmath::dnn::PostOp backward(const hostmath::dnn::Tensor& x,
                                               const hostmath::dnn::Tensor& y) const;
};

}  // namespace softwarp::api::cudnn
