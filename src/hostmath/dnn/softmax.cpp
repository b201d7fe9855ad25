#include <algorithm>
#include <cmath>

#include "hostmath/base/parallel.h"
#include "hostmath/dnn/layers.h"

namespace softwarp::hostmath::dnn {
namespace {

/// Calls row(values, others, length, stride) for each softmax row of `first`. It leaves its result
/// in `values`. `others` is the same row of `second`, unless that has rank 0.
void for_each_row(Softmax kind, const Tensor& first, const Tensor& second, const Target& target,
                  const auto& row) {
  if (first.count() == 0) return;
  const int64_t stride = kind.whole_image ? 1 : first.count(2);
  const int64_t length = first.count(1) / stride;
  const int64_t images = divide_up(Blocks::kLargest, first.count(1));
  const auto task = [&](int64_t number) {
    const int64_t begin = number * images;
    const int64_t end = std::min(begin + images, first.size[0]);
    with_precision(first.type, [&]<class T>(T) {
      const Staged<T> values(first.slice(0, begin, end));
      const bool has_second = second.rank > 0;
      const Staged<T> others(has_second ? second.slice(0, begin, end) : second, has_second);
      for (int64_t i = 0; i < (end - begin) * stride; ++i) {
        const int64_t at = i / stride * first.count(1) + i % stride;
        row(values.data() + at, others.data() + (has_second ? at : 0), length, stride);
      }
      apply(values.tensor, target.slice(0, begin, end), false);
    });
  };
  parallel_for(divide_up(first.size[0], images), task, threads_for(50.0 * first.count()));
}

}  // namespace

void softmax(Softmax kind, const Tensor& x, const Target& y) {
  for_each_row(kind, x, {}, y, [&]<class T>(T* values, const T*, int64_t length, int64_t stride) {
    const int64_t end = length * stride;
    T largest = values[0];
    for (int64_t i = 0; i < end; i += stride) largest = std::max(largest, values[i]);
    double sum = 0;
    for (int64_t i = 0; i < end; i += stride) {
      const T power = std::exp(values[i] - largest);
      sum += power;
      values[i] = kind.logarithm ? values[i] - largest : power;
    }
    const auto total = static_cast<T>(kind.logarithm ? std::log(sum) : sum);
    for (int64_t i = 0; i < end; i += stride) {
      values[i] = kind.logarithm ? values[i] - total : values[i] / total;
    }
  });
}

void softmax_backward(Softmax kind, const Tensor& y, const Tensor& dy, const Target& dx) {
  for_each_row(kind, dy, y, dx, [&]<class T>(T* d, const T* out, int64_t length, int64_t stride) {
    const int64_t end = length * stride;
    double sum = 0;
    for (int64_t i = 0; i < end; i += stride) sum += kind.logarithm ? d[i] : d[i] * out[i];
    const auto total = static_cast<T>(sum);
    for (int64_t i = 0; i < end; i += stride) {
      d[i] = kind.logarithm ? d[i] - std::exp(out[i]) * total : out[i] * (d[i] - total);
    }
  });
}

}  // namespace softwarp::hostmath::dnn
