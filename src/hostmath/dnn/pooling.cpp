#include <algorithm>
#include <cmath>
#include <limits>

#include "hostmath/base/parallel.h"
#include "hostmath/dnn/layers.h"
#include "hostmath/dnn/window.h"

namespace softwarp::hostmath::dnn {
namespace {

/// The windows over one channel of one image.
class Plane {
 public:
  Plane(const Pooling& pooling, const Tensor& x, const Tensor& y)
      : pooling_(pooling),
        windows_(pooling.window, x, taps_of(pooling), y),
        positions_(y.count(2)) {}

  template <class T>
  void forward(const T* x, T* y) const {
    for (int64_t position = 0; position < positions_; ++position) {
      if (pooling_.kind == Pooling::Kind::Maximum) {
        const int64_t best = find_maximum(x, position);
        y[position] = best < 0 ? -std::numeric_limits<T>::infinity() : x[best];
        continue;
      }
      double sum = 0;
      windows_.for_each_tap(position, [&](int64_t, int64_t element) { sum += x[element]; });
      y[position] = static_cast<T>(sum / divisor(position));
    }
  }

  template <class T>
  void backward(const T* x, const T* dy, T* dx) const {
    for (int64_t position = 0; position < positions_; ++position) {
      if (pooling_.kind == Pooling::Kind::Maximum) {
        if (const int64_t best = find_maximum(x, position); best >= 0) dx[best] += dy[position];
        continue;
      }
      const auto share = static_cast<T>(dy[position] / divisor(position));
      windows_.for_each_tap(position, [&](int64_t, int64_t element) { dx[element] += share; });
    }
  }

 private:
  static Tensor taps_of(const Pooling& p) {
    return {.rank = 5, .size = {1, 1, p.taps[0], p.taps[1], p.taps[2]}};
  }

  /// Returns -1 if the window covers only padding and ignored NaNs.
  template <class T>
  int64_t find_maximum(const T* x, int64_t position) const {
    int64_t best = -1;
    windows_.for_each_tap(position, [&](int64_t, int64_t element) {
      const bool wins =
          std::isnan(x[element]) ? pooling_.keeps_nan : best < 0 || x[element] > x[best];
      if (wins) best = element;
    });
    return best;
  }

  [[nodiscard]] double divisor(int64_t position) const {
    if (pooling_.kind == Pooling::Kind::AverageWithPadding) {
      return static_cast<double>(pooling_.taps[0]) * pooling_.taps[1] * pooling_.taps[2];
    }
    int64_t count = 0;
    windows_.for_each_tap(position, [&](int64_t, int64_t) { ++count; });
    return std::max<int64_t>(count, 1);
  }

  const Pooling& pooling_;
  WindowIterator windows_;
  int64_t positions_;
};

/// Calls task(cut, T{}), where `cut` narrows a tensor or a target to a few channels of one image.
void for_each_part(const Tensor& x, const auto& task) {
  constexpr int64_t kChannels = 16;
  const int64_t parts = divide_up(x.size[1], kChannels);
  const auto run = [&](int64_t number) {
    const int64_t image = number / parts;
    const int64_t first = number % parts * kChannels;
    const auto cut = [&](const auto& whole) {
      return whole.slice(0, image, image + 1)
          .slice(1, first, std::min(first + kChannels, x.size[1]));
    };
    with_precision(x.type, [&](auto precision) { task(cut, precision); });
  };
  parallel_for(x.size[0] * parts, run, threads_for(50.0 * x.count()));
}

}  // namespace

void pool(const Pooling& pooling, const Tensor& x, const Target& y) {
  const Plane plane(pooling, x, y.output);
  for_each_part(x, [&]<class T>(const auto& cut, T) {
    const Staged<T> in(cut(x));
    const Staged<T> out(cut(y.output), false);
    for (int64_t c = 0; c < in.tensor.size[1]; ++c) {
      plane.forward(in.data() + c * x.count(2), out.data() + c * y.output.count(2));
    }
    apply(out.tensor, cut(y), false);
  });
}

void pool_backward(const Pooling& pooling, const Tensor& x, const Tensor& dy, const Target& dx) {
  const Plane plane(pooling, x, dy);
  for_each_part(x, [&]<class T>(const auto& cut, T) {
    const Staged<T> in(cut(x), pooling.kind == Pooling::Kind::Maximum);
    const Staged<T> gradient(cut(dy));
    const Staged<T> out(in.tensor, false);
    std::fill_n(out.data(), out.tensor.count(), T{0});
    for (int64_t c = 0; c < in.tensor.size[1]; ++c) {
      plane.backward(in.data() + c * x.count(2), gradient.data() + c * dy.count(2),
                     out.data() + c * x.count(2));
    }
    apply(out.tensor, cut(dx), false);
  });
}

}  // namespace softwarp::hostmath::dnn
