// Samples are computed in fp32 unless the tensor is fp64.

#include "random/distributions.h"

#include <ATen/TensorIterator.h>
#include <ATen/native/UnaryOps.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "common/vectorized.h"
#include "random/elements.h"

namespace softwarp::bridge::rng {
namespace {

using Operands = at::TensorIteratorBase;

/// A sampler from `compute(words, count, samples)`, which must accept floats and doubles.
template <class Compute>
Sampler real_sampler(at::ScalarType type, Compute compute) {
  const auto in = [=]<class Real>(Real) -> Sampler {
    return [=](const Words& words, int count, void* elements) {
      alignas(64) std::array<Real, 4 * kBatch> samples;
      compute(words, count, samples.data());
      store(samples.data(), count, type, elements);
    };
  };
  return type == at::kDouble ? in(double{}) : in(float{});
}

template <class Compute>
void fill_real(const char* name, Operands& out, const OptionalGenerator& generator,
               Compute compute) {
  fill(name, out, generator, unroll_for(out.dtype()), real_sampler(out.dtype(), compute));
}

template <class Real>
void scale_and_shift(Real* samples, int count, Real scale, Real shift) {
  vectorized(count, [=](int i) { samples[i] = std::fma(samples[i], scale, shift); });
}

void round_to(at::ScalarType /*type*/, double* /*samples*/, int /*count*/) {}

void round_to(at::ScalarType type, float* samples, int count) {
  if (type == at::kFloat) return;
  alignas(64) std::array<uint16_t, 4 * kBatch> narrow;
  store(samples, count, type, narrow.data());
  load(narrow.data(), count, type, samples);
}

// NOLINTBEGIN(performance-unnecessary-value-param): the stubs fix these signatures.

void uniform_kernel(Operands& out, double from, double to, OptionalGenerator generator) {
  const at::ScalarType type = out.dtype();
  require_type(is_real(type), "uniform_kernel_cuda", type);
  double range = 0;
  with_real_type(type, [&]<class T>(T) {
    range = static_cast<T>(to) - static_cast<T>(from);
    from = static_cast<T>(from);
    to = static_cast<T>(to);
  });
  fill_real("aten::uniform_", out, generator,
            [=]<class Real>(const Words& words, int count, Real* samples) {
              uniform(words, count, samples);
              scale_and_shift<Real>(samples, count, range, from);
              round_to(type, samples, count);
              vectorized(count, [samples, low = Real(from), high = Real(to)](int i) {
                samples[i] = samples[i] == high ? low : samples[i];
              });
            });
}

void normal_kernel(const at::TensorBase& self, double mean, double deviation,
                   OptionalGenerator generator) {
  require_type(is_real(self.scalar_type()), "normal_kernel_cuda", self.scalar_type());
  at::TensorIterator out = at::TensorIterator::borrowing_nullary_op(self);
  fill_real("aten::normal_", out, generator,
            [=]<class Real>(const Words& words, int count, Real* samples) {
              normal(words, count, samples);
              scale_and_shift<Real>(samples, count, deviation, mean);
            });
}

void log_normal_kernel(Operands& out, double mean, double deviation, OptionalGenerator generator) {
  require_type(is_real(out.dtype()), "log_normal_cuda", out.dtype());
  fill_real("aten::log_normal_", out, generator,
            [=]<class Real>(const Words& words, int count, Real* samples) {
              normal(words, count, samples);
              scale_and_shift<Real>(samples, count, deviation, mean);
              for (int i = 0; i < count; ++i) samples[i] = std::exp(samples[i]);
            });
}

void cauchy_kernel(Operands& out, double median, double scale, OptionalGenerator generator) {
  require_type(is_real(out.dtype()), "cauchy_cuda", out.dtype());
  fill_real("aten::cauchy_", out, generator,
            [=]<class Real>(const Words& words, int count, Real* samples) {
              constexpr Real kMargin = std::is_same_v<Real, float> ? 0x1p-23 : 0;
              uniform(words, count, samples);
              for (int i = 0; i < count; ++i) {
                const Real inside = std::clamp(samples[i], kMargin, 1 - kMargin);
                samples[i] = std::tan(std::numbers::pi_v<Real> * (inside - Real{0.5}));
              }
              scale_and_shift<Real>(samples, count, scale, median);
            });
}

void geometric_kernel(Operands& out, double p, OptionalGenerator generator) {
  require_type(is_number(out.dtype()), "geometric_cuda", out.dtype());
  fill_real("aten::geometric_", out, generator,
            [=]<class Real>(const Words& words, int count, Real* samples) {
              // A card has no fast log1p for floats, and loses a small p to the rounding of 1 - p.
              const Real log_failure =
                  std::is_same_v<Real, float> ? std::log(1 - static_cast<Real>(p)) : std::log1p(-p);
              uniform(words, count, samples);
              for (int i = 0; i < count; ++i)
                samples[i] = std::ceil(std::log(samples[i]) / log_failure);
            });
}

/// -log(u), but never zero.
void standard_exponential(const Words& words, int count, at::ScalarType /*type*/, double* samples) {
  uniform(words, count, samples);
  for (int i = 0; i < count; ++i) samples[i] = std::max(-std::log(samples[i]), 0x1p-53);
}

/// PyTorch 2.16 takes -log(1 - u), which has finer steps near zero. Older releases take -log(u).
void standard_exponential(const Words& words, int count, at::ScalarType type, float* samples) {
  if constexpr (SOFTWARP_TORCH_RELEASE >= 216) {
    const uint32_t* const in = words.data();
    vectorized(count, [=](int i) { samples[i] = to_uniform(~in[i]); });
    take_logarithms(samples, count);
    vectorized(count, [=, minimum = type == at::kHalf ? 0x1p-24F : 0](int i) {
      const float u = to_uniform(in[i]);
      const float series = u * (1 + u * (0.5F + u * (1.F / 3)));
      const float negated = -samples[i];
      const float sample = u < 0x1p-8F ? series : negated;
      samples[i] = sample < minimum ? minimum : sample;
    });
  } else {
    uniform(words, count, samples);
    take_logarithms(samples, count);
    vectorized(count, [=](int i) { samples[i] = -samples[i] < 0x1p-24F ? 0x1p-24F : -samples[i]; });
  }
}

void exponential_kernel(Operands& out, double rate, OptionalGenerator generator) {
  const at::ScalarType type = out.dtype();
  TORCH_CHECK(at::isFloatingType(type), "Exponential distribution is a continuous probability ",
              "distribution. dtype must be a floating point but you specified ", type);
  require_type(is_real(type), "exponential_cuda", type);
  fill_real("aten::exponential_", out, generator,
            [=]<class Real>(const Words& words, int count, Real* samples) {
              standard_exponential(words, count, type, samples);
              scale_and_shift<Real>(samples, count, 1 / static_cast<Real>(rate), 0);
            });
}

void bernoulli_kernel(const at::TensorBase& self, double p, OptionalGenerator generator) {
  const at::ScalarType type = self.scalar_type();
  require_type(is_number(type) || type == at::kBool, "bernoulli_scalar_cuda_", type);
  at::TensorIterator out = at::TensorIterator::borrowing_nullary_op(self);
  constexpr const char* kName = "aten::bernoulli_.float";
  if (self.element_size() == 1) return fill(kName, out, generator, 4, mask_sampler(p));
  fill_real(kName, out, generator, [=]<class Real>(const Words& words, int count, Real* samples) {
    uniform(words, count, samples);
    vectorized(count,
               [samples, bound = Real(p)](int i) { samples[i] = samples[i] < bound ? 1 : 0; });
  });
}

/// Each sample is `base + bits % range`, where `bits` is one word, or two if `pairs`. A range of 0
/// stands for 2^64.
void fill_integers(Operands& out, const OptionalGenerator& generator, bool pairs, uint64_t range,
                   int64_t base) {
  const Sampler sampler = [=, type = out.dtype()](const Words& words, int count, void* elements) {
    std::array<int64_t, 4 * kBatch> samples;
    for (int i = 0; i < count; ++i) {
      const int high = i + (i & kBatch);
      const uint64_t bits = pairs ? uint64_t{words[high]} << 32 | words[high + kBatch] : words[i];
      samples[i] =
          (std::has_single_bit(range) || range == 0 ? bits & (range - 1) : bits % range) + base;
    }
    store(samples.data(), count, type, elements);
  };
  fill("aten::random_", out, generator, pairs ? 2 : 4, sampler);
}

void random_from_to_kernel(Operands& out, uint64_t range, int64_t base,
                           OptionalGenerator generator) {
  const at::ScalarType type = out.dtype();
  require_type(is_real(type) || at::isIntegralType(type, true), "random_from_to_kernel_cuda", type);
  fill_integers(out, generator, range >= uint64_t{1} << 28, range, base);
}

void random_full_range_kernel(Operands& out, OptionalGenerator generator) {
  const at::ScalarType type = out.dtype();
  require_type(is_number(type) && type != at::kHalf, "random_full_64_bits_range_kernel_cuda", type);
  TORCH_CHECK(
      type == at::kLong || is_real(type),
      "random_full_64_bits_range_kernel_cuda handles only int64, double, float and bfloat16");
  fill_integers(out, generator, true, 0, 0);
}

/// From zero to the largest integer up to which the dtype holds every integer exactly.
void random_kernel(Operands& out, OptionalGenerator generator) {
  const at::ScalarType type = out.dtype();
  require_type(is_number(type) || type == at::kBool, "random_kernel_cuda", type);
  const size_t bits = 8 * c10::elementSize(type);
  uint64_t range = type == at::kBool ? 2 : uint64_t{1} << (type == at::kByte ? bits : bits - 1);
  if (is_real(type)) {
    with_real_type(type, [&]<class T>(T) { range = (1ULL << std::numeric_limits<T>::digits) + 1; });
  }
  fill_integers(out, generator, bits == 64, range, 0);
}

// NOLINTEND(performance-unnecessary-value-param)

}  // namespace

Sampler unit_sampler(at::ScalarType type) {
  return real_sampler(
      type, [](const Words& words, int count, auto* samples) { uniform(words, count, samples); });
}

Sampler mask_sampler(float bound) {
  return [=](const Words& words, int count, void* elements) {
    vectorized(count, [bound, in = words.data(), mask = static_cast<uint8_t*>(elements)](int i) {
      mask[i] = static_cast<uint8_t>(to_uniform(in[i]) < bound);
    });
  };
}

void override_distribution_stubs() {
  namespace native = at::native;
  native::uniform_stub.set_cuda_dispatch_ptr(uniform_kernel);
  native::normal_stub.set_cuda_dispatch_ptr(normal_kernel);
  native::log_normal_stub.set_cuda_dispatch_ptr(log_normal_kernel);
  native::cauchy_stub.set_cuda_dispatch_ptr(cauchy_kernel);
  native::geometric_stub.set_cuda_dispatch_ptr(geometric_kernel);
  native::exponential_stub.set_cuda_dispatch_ptr(exponential_kernel);
  native::bernoulli_scalar_stub.set_cuda_dispatch_ptr(bernoulli_kernel);
  native::random_stub.set_cuda_dispatch_ptr(random_kernel);
  native::random_from_to_stub.set_cuda_dispatch_ptr(random_from_to_kernel);
  native::random_full_64_bits_range_stub.set_cuda_dispatch_ptr(random_full_range_kernel);
}

}  // namespace softwarp::bridge::rng
