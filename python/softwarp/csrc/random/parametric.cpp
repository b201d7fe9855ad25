// The distributions whose parameters are tensors. Their grids do not depend on the card.

#include <ATen/ExpandUtils.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/Distributions.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

#include "random/elements.h"
#include "random/grid.h"
#include "random/operators.h"

namespace softwarp::bridge::rng {
namespace {

// How many words PyTorch reserves of each subsequence, although a rejection sampler may use more.
constexpr uint64_t kBernoulliWords = 10;
constexpr uint64_t kPoissonWords = 20;
constexpr uint64_t kGammaWords = 10;
constexpr uint64_t kBinomialWords = 42;

/// The order in which CUDA_tensor_apply2 nests the dimensions. It exchanges two if that suits one
/// tensor's strides and does not harm the other's.
at::DimVector apply_order(const Tensor& a, const Tensor& b) {
  at::DimVector order(a.dim());
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = i + 1; j < order.size() && a.size(order[i]) != 1; ++j) {
      if (a.size(order[j]) == 1) continue;
      const int64_t in_a = a.stride(order[j]) - a.stride(order[i]);
      const int64_t in_b = b.stride(order[j]) - b.stride(order[i]);
      if (in_a >= 0 && in_b >= 0 && in_a + in_b > 0) std::swap(order[i], order[j]);
    }
  }
  return order;
}

/// Each thread draws for four adjacent elements.
template <class Real>
void draw_bernoulli(const Tensor& out, const Tensor& probabilities, Philox philox) {
  const Real* const p = probabilities.const_data_ptr<Real>();
  const int64_t total = out.numel();
  write_in_order(out, [&](std::byte* data) {
    in_parallel(divide_up(total, 4 * kBatch), kBatchesPerTask, [&](int64_t batch) {
      const int64_t first = batch * 4 * kBatch;
      const int count = std::min<int64_t>(total - first, 4 * kBatch);
      Words words;
      std::array<float, 4 * kBatch> uniforms;
      std::array<Real, 4 * kBatch> samples;
      generate(words, divide_up(count, 4), philox.seed, philox.counter(0), first / 4,
               Increment::Subsequence);
      uniform_in_order(words, divide_up(count, 4), uniforms.data());
      for (int i = 0; i < count; ++i) samples[i] = static_cast<int>(uniforms[i] <= p[first + i]);
      store(samples.data(), count, out.scalar_type(), data + first * out.element_size());
    });
  });
}

/// cuRAND's rejection method. It proposes from a fit to the incomplete gamma function,
/// 1 / (1 + exp(slope * (rate - k) - shift))^2.
uint32_t poisson_by_rejection(Subsequence& random, float rate) {
  const float slope = std::fma(1.43248035F, 1 / std::sqrt(rate - 0.124009793F), 0.000253610749F);
  const float shift = std::fma(0.210967349F, 1 / std::sqrt(rate - 1.97381164F), 0.942017341F);
  const auto cumulative = [&](float k) {
    const float root = 1 + std::exp(std::fma(slope, rate - k, -shift));
    return 1 / (root * root);
  };
  const auto log_rate = static_cast<float>(std::log2(rate) * std::numbers::ln2);
  while (true) {
    const float distance = shift + std::log(1 / std::sqrt(random.uniform()) - 1);
    const float k = std::floor(std::fma(-distance, 1 / slope, rate));
    const float envelope = (cumulative(k + 1) - cumulative(k)) * 1.3F;
    int sign = 0;
    const auto log_factorial = static_cast<float>(lgamma_r(k + 1, &sign));
    const float mass = std::exp(std::fma(k, log_rate, -rate) - log_factorial);
    if (random.uniform() * envelope < mass && envelope >= 1e-20F) return static_cast<uint32_t>(k);
  }
}

/// curand_poisson
uint32_t sample_poisson(Subsequence& random, double rate) {
  if (rate > 4000) {
    const double rounded = std::fma(std::sqrt(rate), random.normal_double(), rate) + 0.5;
    return static_cast<uint32_t>(std::fmin(std::fmax(rounded, 0), UINT32_MAX));
  }
  if (rate >= 64) return poisson_by_rejection(random, static_cast<float>(rate));
  uint32_t count = 0;  // Knuth's method.
  for (float rest = std::exp(static_cast<float>(rate)); (rest *= random.uniform()) > 1;) ++count;
  return count;
}

/// Sets each element of a contiguous tensor to `sample(subsequence, parameter)`. Element `i` uses
/// subsequence `i`.
template <class Sample>
void draw_each(const Tensor& out, const Tensor& parameters, Philox philox, const Sample& sample) {
  const Tensor packed = parameters.contiguous();
  with_real_type(out.scalar_type(), [&]<class T>(T) {
    T* const to = out.data_ptr<T>();
    const T* const from = packed.const_data_ptr<T>();
    in_parallel(out.numel(), kBatch, [&](int64_t i) {
      Subsequence random(philox, i);
      to[i] = static_cast<T>(sample(random, from[i]));
    });
  });
}

template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

void draw_gamma(const Tensor& out, const Tensor& shapes, Philox philox) {
  draw_each(out, shapes, philox, []<class T>(Subsequence& random, T shape) -> T {
    // PyTorch's sampler would reject for ever, on a card too.
    if (!(shape + 1 > 1.F / 3)) return std::numeric_limits<T>::quiet_NaN();
    const auto uniform = [&] { return random.uniform(); };
    const auto normal = [&] { return random.normal(); };
    BaseSampler<Wide<T>, decltype(uniform)> uniforms(uniform);
    BaseSampler<Wide<T>, decltype(normal)> normals(normal);
    return std::max(sample_gamma(shape, uniforms, normals), std::numeric_limits<T>::min());
  });
}

/// A block of 128 threads takes 1,024 elements, and a thread goes through its eight in turn.
void draw_binomial(const Tensor& out, const Tensor& counts, const Tensor& probabilities,
                   Philox philox) {
  constexpr int64_t kThreads = 128;
  constexpr int64_t kElements = 8 * kThreads;
  const int64_t total = out.numel();
  with_real_type(out.scalar_type(), [&]<class T>(T) {
    const T* const count = counts.const_data_ptr<T>();
    const T* const probability = probabilities.const_data_ptr<T>();
    write_in_order(out, [&](std::byte* data) {
      in_parallel(divide_up(total, kElements) * kThreads, kThreads, [&](int64_t thread) {
        Subsequence random(philox, thread);
        const auto uniform = [&] {
          return static_cast<float>(random.word() & 0xffffff) * 0x1p-24F;
        };
        BaseSampler<Wide<T>, decltype(uniform)> uniforms(uniform);
        const int64_t first = thread / kThreads * kElements + thread % kThreads;
        for (int64_t i = first; i < std::min(first + kElements, total); i += kThreads) {
          reinterpret_cast<T*>(data)[i] = sample_binomial(count[i], probability[i], uniforms);
        }
      });
    });
  });
}

Reservation reserve(const Call& call, uint64_t words, const char* kernel) {
  const Reservation reservation(call["generator"].toOptional<at::Generator>(), words);
  require_type(is_real(call.first().scalar_type()), kernel, call.first().scalar_type());
  return reservation;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the stub fixes the signature.
void bernoulli_of_tensor(const at::TensorBase& self, const at::TensorBase& probabilities,
                         OptionalGenerator generator) {
  const Reservation reservation(generator, kBernoulliWords);
  TORCH_CHECK(at::isFloatingType(probabilities.scalar_type()),
              "expected probabilities tensor to have floating type, got ",
              probabilities.scalar_type());
  const Tensor out(self);
  const at::ScalarType type = out.scalar_type();
  const Tensor converted =
      Tensor(probabilities).to(out.device(), type == at::kDouble ? type : at::kFloat);
  const Tensor p = *at::expand_inplace(out, converted);
  require_type(is_number(type) || type == at::kBool, "bernoulli_tensor_cuda_self_", type);
  const at::DimVector order = apply_order(out, p);
  launch("aten::bernoulli_.Tensor", {out.permute(order)}, {p.permute(order)}, [=](Tensors tensors) {
    const Tensor packed = tensors[1].contiguous();
    TORCH_CHECK(packed.min().item<double>() >= 0 && packed.max().item<double>() <= 1,
                "0 <= p && p <= 1");
    (type == at::kDouble ? draw_bernoulli<double> : draw_bernoulli<float>)(tensors[0], packed,
                                                                           reservation.philox());
  });
}

Values poisson(const Call& call) {
  const Tensor out = call.first().new_empty(call.first().sizes());
  const Reservation reservation = reserve(call, kPoissonWords, "poisson_cuda");
  launch("aten::poisson", {out}, {call.first()}, [=](Tensors tensors) {
    TORCH_CHECK(tensors[1].ge(0).all().item<bool>(),
                "invalid Poisson rate, expected rate to be non-negative");
    draw_each(tensors[0], tensors[1], reservation.philox(), sample_poisson);
  });
  return {out};
}

Values gamma(const Call& call) {
  const Tensor out = call.first().new_empty(call.first().sizes());
  const Reservation reservation = reserve(call, kGammaWords, "gamma_cuda");
  launch("aten::_standard_gamma", {out}, {call.first()},
         [=](Tensors tensors) { draw_gamma(tensors[0], tensors[1], reservation.philox()); });
  return {out};
}

Values dirichlet(const Call& call) {
  const Tensor out = gamma(call)[0].toTensor();
  out.div_(out.sum(-1, true));
  with_real_type(out.scalar_type(), [&]<class T>(T) {
    out.clamp_(std::numeric_limits<T>::min(), 1 - std::numeric_limits<T>::epsilon());
  });
  return {out};
}

Values binomial(const Call& call) {
  for (const char* name : {"count", "prob"}) {
    TORCH_CHECK_VALUE(call.tensor(name).is_floating_point(),
                      "binomial only supports floating-point dtypes for ", name,
                      ", got: ", call.tensor(name).scalar_type());
  }
  const Tensor out = call.first().new_empty(call.first().sizes());
  const Tensor probabilities = call.tensor("prob");
  const at::TensorIterator operands = at::TensorIteratorConfig()
                                          .add_output(out)
                                          .add_const_input(call.first())
                                          .add_const_input(probabilities)
                                          .build();
  const Reservation reservation = reserve(call, kBinomialWords, "binomial_cuda");
  if (operands.numel() == 0) return {out};
  for (const at::TensorIterator& piece : operands.with_32bit_indexing()) {
    launch("aten::binomial", {operand(piece, 0)}, {operand(piece, 1), operand(piece, 2)},
           [=](Tensors tensors) {
             draw_binomial(tensors[0], tensors[1].contiguous(), tensors[2].contiguous(),
                           reservation.philox());
           });
  }
  return {out};
}

}  // namespace softwarp::bridge::rng
