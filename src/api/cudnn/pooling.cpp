#include <array>
#include <tuple>

#include "api/cudnn/call.h"
#include "hostmath/dnn/layers.h"

namespace softwarp::api::cudnn {
namespace {

struct PoolingSettings {
  cudnnPoolingMode_t mode;
  int dimensions;
  dnn::Pooling pooling;

  static const PoolingSettings& of(cudnnPoolingDescriptor_t descriptor) {
    return value_of<PoolingSettings>(descriptor, "the pooling descriptor");
  }

  [[nodiscard]] Tensor output_for(const Tensor& x) const {
    require(x.rank == dimensions + 2, "pooling in {} dimensions needs tensors of {}, but x has {}",
            dimensions, dimensions + 2, x.rank);
    Tensor y = x;
    for (int d = 0; d < dimensions; ++d) {
      y.size[d + 2] = pooling.window.output_size(d, x.size[d + 2], pooling.taps[d]);
      require(y.size[d + 2] > 0, "the window does not fit the padded image, {}", sizes_of(x));
    }
    return y;
  }

  /// As cuDNN does, it lets y be smaller, or larger by a window that starts inside the image.
  void require_output(std::string_view name, const Tensor& y, const Tensor& x) const {
    Tensor wanted = output_for(x);
    for (int d = 0; d < dimensions && y.rank == x.rank; ++d) {
      const int64_t start =
          (y.size[d + 2] - 1) * pooling.window.stride[d] - pooling.window.before[d];
      if (start < x.size[d + 2]) wanted.size[d + 2] = y.size[d + 2];
    }
    require_like(name, y, wanted);
  }
};

// In the order of cudnnPoolingMode_t.
constexpr std::array kKinds{dnn::Pooling::Kind::Maximum, dnn::Pooling::Kind::AverageWithPadding,
                            dnn::Pooling::Kind::AverageWithoutPadding, dnn::Pooling::Kind::Maximum};

}  // namespace

cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t* descriptor) {
  return create<PoolingSettings>(descriptor);
}

cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t descriptor) {
  return destroy<PoolingSettings>(descriptor);
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t descriptor,
                                          cudnnPoolingMode_t mode, cudnnNanPropagation_t nan,
                                          int count, const int* window, const int* padding,
                                          const int* stride) {
  require_in_range("the mode", mode, CUDNN_POOLING_MAX_DETERMINISTIC);
  require_in_range("the NaN option", nan, CUDNN_PROPAGATE_NAN);
  require_supported(count >= 1 && count <= 3, "pooling has from 1 to 3 spatial dimensions, not {}",
                    count);
  require(window != nullptr && padding != nullptr && stride != nullptr,
          "the array of sizes, paddings or strides is null");
  dnn::Pooling pooling{kKinds[mode], nan == CUDNN_PROPAGATE_NAN};
  for (int d = 0; d < count; ++d) {
    require(window[d] > 0 && padding[d] >= 0 && stride[d] > 0,
            "dimension {} has a window of {}, a padding of {} and a stride of {}; only the padding "
            "may be 0, and none negative",
            d, window[d], padding[d], stride[d]);
    require_supported(padding[d] < window[d], "a padding of {} is not less than its window",
                      padding[d]);
    pooling.taps[d] = window[d];
    pooling.window.before[d] = pooling.window.after[d] = padding[d];
    pooling.window.stride[d] = stride[d];
  }
  return assign(descriptor, PoolingSettings{mode, count, pooling});
}

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t descriptor,
                                          cudnnPoolingMode_t mode, cudnnNanPropagation_t nan,
                                          int height, int width, int pad_h, int pad_w, int stride_h,
                                          int stride_w) {
  return cudnn::cudnnSetPoolingNdDescriptor(
      descriptor, mode, nan, 2, std::array{height, width}.data(), std::array{pad_h, pad_w}.data(),
      std::array{stride_h, stride_w}.data());
}

cudnnStatus_t cudnnGetPoolingNdDescriptor(cudnnPoolingDescriptor_t descriptor, int requested,
                                          cudnnPoolingMode_t* mode, cudnnNanPropagation_t* nan,
                                          int* count, int* window, int* padding, int* stride) {
  const auto& [stored_mode, dimensions, pooling] = PoolingSettings::of(descriptor);
  store_optional(mode, stored_mode);
  store_optional(nan, pooling.keeps_nan);
  store_optional(count, dimensions);
  store_optional_array(window, pooling.taps, std::min(requested, dimensions));
  store_optional_array(padding, pooling.window.before, std::min(requested, dimensions));
  store_optional_array(stride, pooling.window.stride, std::min(requested, dimensions));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetPooling2dDescriptor(cudnnPoolingDescriptor_t descriptor,
                                          cudnnPoolingMode_t* mode, cudnnNanPropagation_t* nan,
                                          int* height, int* width, int* pad_h, int* pad_w,
                                          int* stride_h, int* stride_w) {
  const auto& [stored_mode, dimensions, pooling] = PoolingSettings::of(descriptor);
  require(dimensions == 2, "the pooling has {} dimensions, not 2", dimensions);
  store_optional(mode, stored_mode);
  store_optional(nan, pooling.keeps_nan);
  store_optional_pair(height, width, pooling.taps);
  store_optional_pair(pad_h, pad_w, pooling.window.before);
  store_optional_pair(stride_h, stride_w, pooling.window.stride);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetPoolingNdForwardOutputDim(cudnnPoolingDescriptor_t descriptor,
                                                cudnnTensorDescriptor_t x, int rank, int* sizes) {
  return store_sizes(PoolingSettings::of(descriptor).output_for(shape_of(x, "x")), rank, sizes);
}

cudnnStatus_t cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t descriptor,
                                                cudnnTensorDescriptor_t x, int* n, int* c, int* h,
                                                int* w) {
  return store_sizes(PoolingSettings::of(descriptor).output_for(shape_of(x, "x")), {n, c, h, w});
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t descriptor,
                                  const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                  const void* x, const void* beta,
                                  cudnnTensorDescriptor_t y_descriptor, void* y) {
  const Call call(handle);
  const PoolingSettings settings = PoolingSettings::of(descriptor);
  const Tensor in = call.input("x", x_descriptor, x);
  settings.require_output("y", shape_of(y_descriptor, "y"), in);
  const dnn::Target target = call.blend(alpha, beta, call.output("y", y_descriptor, y));
  return call.submit("cudnnPoolingForward", [=] { dnn::pool(settings.pooling, in, target); });
}

// Maxima are found again in x, so y is not read. Averages need neither.
cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t descriptor,
                                   const void* alpha, cudnnTensorDescriptor_t y_descriptor,
                                   const void* y, cudnnTensorDescriptor_t dy_descriptor,
                                   const void* dy, cudnnTensorDescriptor_t x_descriptor,
                                   const void* x, const void* beta,
                                   cudnnTensorDescriptor_t dx_descriptor, void* dx) {
  const Call call(handle);
  const PoolingSettings settings = PoolingSettings::of(descriptor);
  const dnn::Target target = call.blend(alpha, beta, call.output("dx", dx_descriptor, dx));
  const Tensor gradient = call.input("dy", dy_descriptor, dy);
  settings.require_output("dy", gradient, target.output);
  Tensor in = target.output;
  if (settings.pooling.kind == dnn::Pooling::Kind::Maximum) {
    in = call.input_like(target.output, "x", x_descriptor, x);
    std::ignore = call.input_like(gradient, "y", y_descriptor, y);
  }
  return call.submit("cudnnPoolingBackward",
                     [=] { dnn::pool_backward(settings.pooling, in, gradient, target); });
}

}  // namespace softwarp::api::cudnn
