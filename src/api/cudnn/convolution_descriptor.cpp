#include <array>
#include <climits>
#include <vector>

#include "api/cudnn/convolution.h"

namespace softwarp::api::cudnn {
namespace {

const ConvolutionSettings& settings_in(cudnnConvolutionDescriptor_t descriptor) {
  return value_of<ConvolutionSettings>(descriptor, "the convolution descriptor");
}

}  // namespace

void ConvolutionSettings::set(std::span<const int64_t> before, std::span<const int64_t> after,
                              std::span<const int64_t> stride, std::span<const int64_t> dilation,
                              cudnnConvolutionMode_t new_mode, cudnnDataType_t new_precision) {
  require_supported(!stride.empty() && stride.size() <= 3,
                    "a convolution has from 1 to 3 spatial dimensions, not {}", stride.size());
  require_in_range("the mode", new_mode, CUDNN_CROSS_CORRELATION);
  require_in_range("the compute type", new_precision, CUDNN_DATA_FP8_E5M3);
  const auto take = [&](const char* name, std::span<const int64_t> values, int64_t least) {
    require(values.size() == stride.size(), "there are {} strides, but {} values for the {}",
            stride.size(), values.size(), name);
    dnn::Window::Sizes sizes{least, least, least};
    for (size_t d = 0; d < values.size(); ++d) {
      require(values[d] >= least && values[d] <= INT_MAX, "a {} is {}, but must be from {} to {}",
              name, values[d], least, INT_MAX);
      sizes[d] = values[d];
    }
    return sizes;
  };
  window = {take("stride", stride, 1), take("dilation", dilation, 1), take("padding", before, 0),
            take("padding", after, 0)};
  dimensions = static_cast<int>(stride.size());
  mode = new_mode;
  precision = new_precision;
}

Tensor ConvolutionSettings::output_for(const Tensor& x, const Tensor& w) const {
  require(x.rank == dimensions + 2 && w.rank == x.rank,
          "a convolution in {} dimensions needs tensors of {}, but x has {} and w has {}",
          dimensions, dimensions + 2, x.rank, w.rank);
  require(w.count(1) > 0, "the filter is {}, but must not be empty", sizes_of(w));
  require(x.size[1] / groups == w.size[1] && x.size[1] % groups == 0 && w.size[0] % groups == 0,
          "x has {} channels, which does not match {} groups and a filter of {}", x.size[1], groups,
          sizes_of(w));
  Tensor y{.type = x.type, .rank = x.rank, .size = {x.size[0], w.size[0]}};
  for (int d = 0; d < dimensions; ++d) {
    const bool fits =
        w.size[d + 2] <= INT_MAX && window.output_size(d, x.size[d + 2], w.size[d + 2]) > 0;
    require(fits, "the filter, {}, does not fit the padded image, {}", sizes_of(w), sizes_of(x));
    y.size[d + 2] = window.output_size(d, x.size[d + 2], w.size[d + 2]);
  }
  return y;
}

dnn::Convolution ConvolutionSettings::convolution(dnn::Pass pass, const Tensor& x, const Tensor& w,
                                                  const Tensor& y) const {
  require_shape(pass == dnn::Pass::Forward ? "y" : "dy", y, output_for(x, w));
  const hostmath::Type type = (pass == dnn::Pass::Forward ? x : y).type;
  require(type == (pass == dnn::Pass::BackwardFilter ? x : w).type,
          "the two inputs differ in data type");
  const hostmath::Type computed = to_type(precision, "the computation");
  require_supported(
      computed == accumulator_type(type) || (computed == type && type == hostmath::Type::F16),
      "the compute type must be double for tensors of doubles, and otherwise float");
  using enum hostmath::Rounding;
  return {pass,
          x,
          w,
          y,
          window,
          mode == CUDNN_CONVOLUTION,
          computed == hostmath::Type::F16 ? F16Accumulate : None};
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* descriptor) {
  return create<ConvolutionSettings>(descriptor);
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t descriptor) {
  return destroy<ConvolutionSettings>(descriptor);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t descriptor, int count,
                                              const int* padding, const int* stride,
                                              const int* dilation, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t precision) {
  ConvolutionSettings settings = settings_of<ConvolutionSettings>(descriptor);
  require_in_range("the number of dimensions", count, CUDNN_DIM_MAX);
  const auto all = [&](const int* values) {
    require(values != nullptr, "the array of paddings, strides or dilations is null");
    return std::vector<int64_t>(values, values + count);
  };
  settings.set(all(padding), all(padding), all(stride), all(dilation), mode, precision);
  return assign(descriptor, settings);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t descriptor, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t precision) {
  return cudnn::cudnnSetConvolutionNdDescriptor(
      descriptor, 2, std::array{pad_h, pad_w}.data(), std::array{stride_h, stride_w}.data(),
      std::array{dilation_h, dilation_w}.data(), mode, precision);
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t descriptor,
                                              int requested, int* count, int* padding, int* stride,
                                              int* dilation, cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* precision) {
  const ConvolutionSettings& settings = settings_in(descriptor);
  require(requested >= 0, "the requested number of dimensions is negative ({})", requested);
  const int given = std::min(requested, settings.dimensions);
  store_optional(count, settings.dimensions);
  store_optional_array(padding, settings.window.before, given);
  store_optional_array(stride, settings.window.stride, given);
  store_optional_array(dilation, settings.window.dilation, given);
  store_optional(mode, settings.mode);
  store_optional(precision, settings.precision);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t descriptor, int* pad_h,
                                              int* pad_w, int* stride_h, int* stride_w,
                                              int* dilation_h, int* dilation_w,
                                              cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* precision) {
  const ConvolutionSettings& settings = settings_in(descriptor);
  require(settings.dimensions == 2, "the convolution has {} dimensions, not 2",
          settings.dimensions);
  store_optional_pair(pad_h, pad_w, settings.window.before);
  store_optional_pair(stride_h, stride_w, settings.window.stride);
  store_optional_pair(dilation_h, dilation_w, settings.window.dilation);
  store_optional(mode, settings.mode);
  store_optional(precision, settings.precision);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int groups) {
  require(groups > 0, "the number of groups is {}, but must be positive", groups);
  settings_of<ConvolutionSettings>(descriptor).groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int* groups) {
  out(groups, "groupCount") = settings_of<ConvolutionSettings>(descriptor).groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor,
                                          cudnnMathType_t math) {
  require_in_range("the math type", math, CUDNN_FMA_MATH);
  settings_of<ConvolutionSettings>(descriptor).math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor,
                                          cudnnMathType_t* math) {
  out(math, "mathType") = settings_of<ConvolutionSettings>(descriptor).math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t descriptor,
                                                    cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t w, int rank,
                                                    int* sizes) {
  const Tensor y = settings_in(descriptor).output_for(shape_of(x, "x"), shape_of(w, "w"));
  return store_sizes(y, rank, sizes);
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t descriptor,
                                                    cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t w, int* n, int* c,
                                                    int* height, int* width) {
  const Tensor y = settings_in(descriptor).output_for(shape_of(x, "x"), shape_of(w, "w"));
  return store_sizes(y, {n, c, height, width});
}

}  // namespace softwarp::api::cudnn
