#pragma once

#include <array>
#include <cstdint>

#include "hostmath/dnn/tensor.h"

// The sliding window of a convolution or a pooling layer.
namespace softwarp::hostmath::dnn {

/// How a window moves along each of one to three spatial dimensions.
struct Window {
  using Sizes = std::array<int64_t, 3>;

  Sizes stride{1, 1, 1};
  Sizes dilation{1, 1, 1};
  Sizes before{};  ///< Padding.
  Sizes after{};

  /// The size of a dilated window with `taps` taps.
  [[nodiscard]] int64_t extent(int dimension, int64_t taps) const {
    return (taps - 1) * dilation[dimension] + 1;
  }

  /// How many positions a window of `taps` taps has along `length` elements. 0 if it does not fit.
  [[nodiscard]] int64_t output_size(int dimension, int64_t length, int64_t taps) const {
    const int64_t slack = length + before[dimension] + after[dimension] - extent(dimension, taps);
    return slack < 0 ? 0 : slack / stride[dimension] + 1;
  }
};

/// Lists the image elements that the window covers at each output position. Taps, elements and
/// positions are row-major indices into the spatial dimensions, which are a tensor's third and
/// later.
class WindowIterator {
 public:
  WindowIterator(const Window& window, const Tensor& image, const Tensor& taps,
                 const Tensor& positions)
      : window_(window) {
    for (int d = 2; d < image.rank; ++d) {
      image_[d - 2] = image.size[d];
      taps_[d - 2] = taps.size[d];
      positions_[d - 2] = positions.size[d];
    }
  }

  /// Calls visit(tap, element) for each tap that does not fall on padding.
  void for_each_tap(int64_t position, const auto& visit) const {
    Window::Sizes start{};
    for (int d = 2; d >= 0; --d) {
      start[d] = position % positions_[d] * window_.stride[d] - window_.before[d];
      position /= positions_[d];
    }
    const auto along = [&](int d, int64_t tap, int64_t element, const auto& inner) {
      for (int64_t i = 0; i < taps_[d]; ++i) {
        const int64_t at = start[d] + i * window_.dilation[d];
        if (at >= 0 && at < image_[d]) inner(tap * taps_[d] + i, element * image_[d] + at);
      }
    };
    along(0, 0, 0, [&](int64_t tap0, int64_t element0) {
      along(1, tap0, element0,
            [&](int64_t tap1, int64_t element1) { along(2, tap1, element1, visit); });
    });
  }

 private:
  Window window_;
  Window::Sizes image_{1, 1, 1};
  Window::Sizes taps_{1, 1, 1};
  Window::Sizes positions_{1, 1, 1};
};

}  // namespace softwarp::hostmath::dnn
