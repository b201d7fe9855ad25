#pragma once

#include "hostmath/dnn/pointwise.h"
#include "hostmath/dnn/tensor.h"

// Batch normalization. A parameter has x's rank, and a size of 1 in each dimension that is averaged
// over. An omitted optional parameter has null data.
namespace softwarp::hostmath::dnn {

struct BatchNorm {
  Tensor x;
  Tensor scale;
  Tensor bias = {};
  double epsilon = 0;
  Tensor running_mean = {};
  Tensor running_variance = {};
  double momentum = 0;  ///< The weight of this batch in the running statistics.
  Tensor saved_mean = {};
  Tensor saved_inverse_deviation = {};
};

/// Normalizes with the running statistics.
void normalize_for_inference(const BatchNorm& layer, const Target& y);

/// Normalizes with the batch's statistics, saves them, and updates the running ones.
void normalize_for_training(const BatchNorm& layer, const Target& y);

/// Reads the saved statistics, or else computes them again.
void normalize_backward(const BatchNorm& layer, const Tensor& dy, const Target& dx,
                        const Target& dscale, const Target& dbias);

/// Sums `x` along the dimensions in which the target has a size of 1.
void sum_to(const Tensor& x, const Target& target);

}  // namespace softwarp::hostmath::dnn
