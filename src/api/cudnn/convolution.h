#pragma once

#include <cstdint>
#include <span>

#include "api/cudnn/call.h"
#include "hostmath/dnn/convolution/convolution.h"

namespace softwarp::api::cudnn {

/// What a convolution descriptor holds, in either API.
struct ConvolutionSettings {
  int dimensions = 0;
  dnn::Window window;
  cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;  ///< The graph API has engines instead.

  /// Throws unless these are in range.
  void set(std::span<const int64_t> before, std::span<const int64_t> after,
           std::span<const int64_t> stride, std::span<const int64_t> dilation,
           cudnnConvolutionMode_t new_mode, cudnnDataType_t new_precision);

  /// Throws Error(InvalidValue) if the filter does not match the input.
  [[nodiscard]] Tensor output_for(const Tensor& x, const Tensor& w) const;

  /// Throws unless the shapes, and the types of the two inputs, are consistent.
  [[nodiscard]] dnn::Convolution convolution(dnn::Pass pass, const Tensor& x, const Tensor& w,
                                             const Tensor& y) const;
};

/// The arguments that name a convolution in the legacy calls, whichever of them is the result.
struct ConvolutionArguments {
  dnn::Pass pass;
  cudnnTensorDescriptor_t x;
  cudnnFilterDescriptor_t w;
  cudnnTensorDescriptor_t y;
  cudnnConvolutionDescriptor_t settings;

  /// Checks the descriptors. The tensors of the result have no data pointers.
  [[nodiscard]] dnn::Convolution check() const;
  [[nodiscard]] dnn::Convolution bind(const Call& call, int algorithm, const void* x_data,
                                      const void* w_data, const void* y_data) const;

  /// How many algorithms cuDNN names for the pass. They differ here only in rounding.
  [[nodiscard]] static int algorithms(dnn::Pass pass);
  void require_algorithm(int algorithm) const;
};

cudnnStatus_t submit(const Call& call, const char* name, const dnn::Convolution& convolution,
                     dnn::Target target);

}  // namespace softwarp::api::cudnn
