// The compiler turns these calls into calls of glibc's vector functions.

#include <algorithm>
#include <cmath>

namespace {

inline float normal(float d) {
  const float k = 1 / (1 + 0.2316419F * std::fabs(d));
  const float series =
      0.31938153F + k * (-0.35656378F + k * (1.7814779F + k * (-1.821256F + k * 1.3302744F)));
  const float tail = 0.39894228F * std::exp(-0.5F * d * d) * k * series;
  return d > 0 ? 1 - tail : tail;
}

}  // namespace

extern "C" void black_scholes(const float* price, const float* strike, const float* years,
                              float* call, float* put, float rate, float volatility, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) {
    const float s = price[i];
    const float x = strike[i];
    const float t = years[i];
    const float spread = volatility * std::sqrt(t);
    const float d = (std::log(s / x) + (rate + 0.5F * volatility * volatility) * t) / spread;
    const float discounted = x * std::exp(-rate * t);
    const float value = s * normal(d) - discounted * normal(d - spread);
    call[i] = value;
    put[i] = value - s + discounted;
  }
}

extern "C" void waves(const float* times, float* out, int terms, int n) {
  constexpr int kBlock = 1024;
#pragma omp parallel for
  for (int start = 0; start < n; start += kBlock) {
    const int end = std::min(start + kBlock, n);
    std::fill(out + start, out + end, 0.0F);
    for (int k = 1; k <= terms; ++k) {
#pragma omp simd
      for (int i = start; i < end; ++i) {
        out[i] += std::exp(-0.25F * k * times[i]) * std::sin(k * times[i]);
      }
    }
  }
}
