#include "hostmath/dnn/normalization.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "hostmath/base/parallel.h"
#include "hostmath/dnn/activations.h"
#include "support/vectorized.h"

namespace softwarp::hostmath::dnn {
namespace {

using Block = Blocks::Block;
using Placement = Blocks::Placement;
using Values = std::vector<double>;

/// Numbers the channels in the order in which x holds them. So within a line of a block, the
/// channel either stays the same or counts up by one.
class Channels {
 public:
  Channels(const Tensor& parameter, const Tensor& x)
      : layout_(parameter.packed_like(x, nullptr, Type::F64)), x_(x) {}

  [[nodiscard]] int64_t count() const { return layout_.count(); }
  [[nodiscard]] double samples() const { return static_cast<double>(x_.count()) / count(); }

  /// A tensor with no data, in which each element's offset is its channel's number.
  [[nodiscard]] Tensor numbers() const { return layout_.broadcast_to(x_); }

  [[nodiscard]] Values read(const Tensor& parameter) const {
    Values values(count());
    apply(parameter, {view(values)}, false);
    return values;
  }

  void write(Values values, const Target& target) const {
    if (target.output.data != nullptr) apply(view(values), target, false);
  }

  /// The first value of each channel.
  [[nodiscard]] Values first_samples() const {
    Tensor corner = x_;
    corner.size = layout_.size;
    return read(corner);
  }

 private:
  [[nodiscard]] Tensor view(Values& values) const {
    Tensor tensor = layout_;
    tensor.data = reinterpret_cast<std::byte*>(values.data());
    return tensor;
  }

  Tensor layout_;
  Tensor x_;
};

/// For each channel: sum(a - a_shift), and sum((a - a_shift) * (b - b_shift)).
struct Sums {
  Values plain;
  Values products;
};

template <class T>
SOFTWARP_VECTORIZED void add_block(const Block& block, const Placement& place, const T* a,
                                   const double* a_shift, const T* b, const double* b_shift,
                                   double* plain, double* products) {
  const int64_t length = block.length;
  for (int64_t line = 0; line < block.lines; ++line, a += length, b += length) {
    const int64_t c = place.first + line * place.line_stride;
    if (place.element_stride != 0) {
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) {
        const double term = a[i] - a_shift[c + i];
        plain[c + i] += term;
        products[c + i] += term * (b[i] - b_shift[c + i]);
      }
      continue;
    }
    double sum = 0;
    double product = 0;
#pragma omp simd reduction(+ : sum, product)
    for (int64_t i = 0; i < length; ++i) {
      const double term = a[i] - a_shift[c];
      sum += term;
      product += term * (b[i] - b_shift[c]);
    }
    plain[c] += sum;
    products[c] += product;
  }
}

/// `b` is the tensor that the channels were numbered for. Each partial sum takes a fixed share of
/// the blocks, so the result does not depend on timing.
Sums sum_channels(const Channels& channels, const Tensor& a, const Values& a_shift, const Tensor& b,
                  const Values& b_shift) {
  const Blocks blocks({b, a, channels.numbers()});
  const auto most = static_cast<int>(std::clamp(channels.samples() / 16, 1.0, 64.0));
  const int shares = std::min(threads_for(8.0 * b.count()), most);
  std::vector<Sums> partial(shares, {Values(channels.count()), Values(channels.count())});
  with_precision(b.type, [&]<class T>(T) {
    parallel_for(shares, [&](int64_t share) {
      BlockBuffer<T> a_buffer;
      BlockBuffer<T> b_buffer;
      const int64_t end = blocks.count() * (share + 1) / shares;
      for (int64_t i = blocks.count() * share / shares; i < end; ++i) {
        const Block block = blocks.at(i);
        const T* const bs = blocks.read(0, block, b_buffer.data());
        const T* const as = &a == &b ? bs : blocks.read(1, block, a_buffer.data());
        add_block(block, blocks.place(2, block), as, a_shift.data(), bs, b_shift.data(),
                  partial[share].plain.data(), partial[share].products.data());
      }
    });
  });
  for (int share = 1; share < shares; ++share) {
    for (int64_t c = 0; c < channels.count(); ++c) {
      partial[0].plain[c] += partial[share].plain[c];
      partial[0].products[c] += partial[share].products[c];
    }
  }
  return std::move(partial[0]);
}

struct Statistics {
  Values mean;
  Values variance;
};

Statistics measure(const Channels& channels, const Tensor& x) {
  // The shifted-data algorithm: subtracting one sample first avoids cancellation in E[x^2] -
  // E[x]^2.
  Values mean = channels.first_samples();
  auto [sums, squares] = sum_channels(channels, x, mean, x, mean);
  for (int64_t c = 0; c < channels.count(); ++c) {
    const double distance = sums[c] / channels.samples();
    mean[c] += distance;
    squares[c] = std::max(squares[c] / channels.samples() - distance * distance, 0.0);
  }
  return {std::move(mean), std::move(squares)};
}

Values inverse_deviations(Values variances, double epsilon) {
  for (double& each : variances) each = 1 / std::sqrt(each + epsilon);
  return variances;
}

/// slope * (x - mean) + offset + weight * dy, with coefficients for each channel.
template <class T>
struct Affine {
  std::vector<T> mean;
  std::vector<T> slope;
  std::vector<T> offset;
  std::vector<T> weight;  // Empty if there is no dy.

  template <bool kWeighted>
  void compute(const Block& block, const Placement& place, const T* x, const T* dy, T* out) const {
    const int64_t length = block.length;
    for (int64_t line = 0; line < block.lines; ++line) {
      const int64_t c = place.first + line * place.line_stride;
      const int64_t at = line * length;
      const auto run = [&]<int kStride>() {
        const T* const m = mean.data() + c;
        const T* const s = slope.data() + c;
        const T* const o = offset.data() + c;
        const T* const w = kWeighted ? weight.data() + c : nullptr;
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) {
          T value = s[i * kStride] * (x[at + i] - m[i * kStride]) + o[i * kStride];
          if constexpr (kWeighted) value += w[i * kStride] * dy[at + i];
          out[at + i] = value;
        }
      };
      place.element_stride == 0 ? run.template operator()<0>() : run.template operator()<1>();
    }
  }
};

template <class T>
SOFTWARP_VECTORIZED void compute_block(const Affine<T>& affine, const Block& block,
                                       const Placement& place, const T* x, const T* dy, T* out) {
  if (dy == nullptr) return affine.template compute<false>(block, place, x, dy, out);
  affine.template compute<true>(block, place, x, dy, out);
}

/// The channels have to be numbered for the target's output.
void transform(const Channels& channels, const Affine<double>& exact, const Tensor& x,
               const Tensor& dy, const Target& target) {
  with_precision(x.type, [&]<class T>(T) {
    const auto round = [](const Values& all) { return std::vector<T>(all.begin(), all.end()); };
    const Affine<T> affine{round(exact.mean), round(exact.slope), round(exact.offset),
                           round(exact.weight)};
    const auto source = [&](const Blocks& blocks, const Block& block, T* out) {
      BlockBuffer<T> x_buffer;
      BlockBuffer<T> dy_buffer;
      const T* const dys =
          affine.weight.empty() ? nullptr : blocks.read(3, block, dy_buffer.data());
      compute_block(affine, block, blocks.place(1, block), blocks.read(2, block, x_buffer.data()),
                    dys, out);
      return out;
    };
    produce<T>({channels.numbers(), x, dy}, source, target);
  });
}

/// Calls `compute` with a target that has x's memory order, as `transform` needs.
void in_order_of(const Tensor& x, const Target& target, const auto& compute) {
  const Tensor wanted = x.packed_like(x, nullptr, x.type);
  const Tensor given = x.packed_like(target.output, nullptr, x.type);
  bool agree = true;
  for (int d = 0; d < x.rank; ++d) agree &= x.size[d] == 1 || wanted.stride[d] == given.stride[d];
  if (agree) return compute(target);
  const Type type = accumulator_type(x.type);
  const Scratch buffer(x.count() * size_of(type));
  const Tensor result = x.packed_like(x, buffer.get(), type);
  compute(Target{result});
  apply(result, target);
}

void normalize(const BatchNorm& layer, const Channels& channels, Values mean, Values slope,
               const Target& y) {
  const Values scale = channels.read(layer.scale);
  for (int64_t c = 0; c < channels.count(); ++c) slope[c] *= scale[c];
  const Affine<double> affine{std::move(mean), std::move(slope), channels.read(layer.bias), {}};
  in_order_of(layer.x, y,
              [&](const Target& t) { transform(channels, affine, layer.x, layer.x, t); });
}

}  // namespace

void normalize_for_inference(const BatchNorm& layer, const Target& y) {
  if (layer.x.count() == 0) return;
  const Channels channels(layer.scale, layer.x);
  normalize(layer, channels, channels.read(layer.running_mean),
            inverse_deviations(channels.read(layer.running_variance), layer.epsilon), y);
}

void normalize_for_training(const BatchNorm& layer, const Target& y) {
  if (layer.x.count() == 0) return;
  const Channels channels(layer.scale, layer.x);
  const auto [mean, variance] = measure(channels, layer.x);
  const Values inverse = inverse_deviations(variance, layer.epsilon);
  normalize(layer, channels, mean, inverse, y);
  channels.write(mean, {layer.saved_mean});
  channels.write(inverse, {layer.saved_inverse_deviation});
  const double unbiased = channels.samples() / std::max(channels.samples() - 1, 1.0);
  const double kept = 1 - layer.momentum;
  channels.write(mean, Target{layer.running_mean}.blend(layer.momentum, kept));
  channels.write(variance, Target{layer.running_variance}.blend(layer.momentum * unbiased, kept));
}

void normalize_backward(const BatchNorm& layer, const Tensor& dy, const Target& dx,
                        const Target& dscale, const Target& dbias) {
  if (layer.x.count() == 0) {
    sum_to(dy, dscale);
    return sum_to(dy, dbias);
  }
  const Channels channels(layer.scale, layer.x);
  Affine<double> affine;
  Values inverse;
  if (layer.saved_mean.data != nullptr) {
    affine.mean = channels.read(layer.saved_mean);
    inverse = channels.read(layer.saved_inverse_deviation);
  } else {
    Statistics batch = measure(channels, layer.x);
    affine.mean = std::move(batch.mean);
    inverse = inverse_deviations(std::move(batch.variance), layer.epsilon);
  }
  auto [sums, products] =
      sum_channels(channels, dy, Values(channels.count()), layer.x, affine.mean);
  affine.weight = channels.read(layer.scale);
  for (int64_t c = 0; c < channels.count(); ++c) {
    products[c] *= inverse[c];
    affine.weight[c] *= inverse[c];
    affine.slope.push_back(-affine.weight[c] * inverse[c] * products[c] / channels.samples());
    affine.offset.push_back(-affine.weight[c] * sums[c] / channels.samples());
  }
  in_order_of(layer.x, dx, [&](const Target& t) { transform(channels, affine, layer.x, dy, t); });
  channels.write(std::move(products), dscale);
  channels.write(std::move(sums), dbias);
}

void sum_to(const Tensor& x, const Target& target) {
  if (target.output.count() == 0) return;
  const Channels channels(target.output, x);
  const Values zeros(channels.count());
  channels.write(sum_channels(channels, x, zeros, x, zeros).plain, target);
}

}  // namespace softwarp::hostmath::dnn
