// NVIDIA's device math against the host's: libdevice against libm, and the 16-bit float types
// against the host code in their own headers.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <limits>

#include "check.cuh"

constexpr int kCount = 2000;

// Name, expression, range of x, and the largest error in ulps for float and for double, as the CUDA
// programming guide lists them. y is x's neighbour in the input.
#define FUNCTIONS(F)                       \
  F(Sin, sin(x), -10, 10, 2, 2)            \
  F(FarCos, cos(x), -1e30, 1e30, 2, 2)     \
  F(Tan, tan(x), -1e6, 1e6, 4, 2)          \
  F(Asin, asin(x), -1, 1, 2, 2)            \
  F(Atan2, atan2(x, y), -5, 5, 3, 2)       \
  F(Exp, exp(x), -100, 88, 2, 1)           \
  F(Expm1, expm1(x), -1, 1, 1, 1)          \
  F(Log, log(x), 0, 4, 1, 1)               \
  F(Log10, log10(x), 0, 1e20, 2, 1)        \
  F(Pow, pow(x, y), 0, 20, 4, 2)           \
  F(Tanh, tanh(x), -5, 5, 2, 1)            \
  F(Erf, erf(x), -4, 4, 2, 2)              \
  F(Gamma, tgamma(x), -5, 30, 5, 10)       \
  F(Cbrt, cbrt(x), -1e9, 1e9, 1, 1)        \
  F(Hypot, hypot(x, y), -1e30, 1e30, 3, 2) \
  F(Sqrt, sqrt(x), 0, 1e9, 0, 0)           \
  F(Fmod, fmod(x, y), -100, 100, 0, 0)     \
  F(Round, round(x), -100, 100, 0, 0)

#define DEFINE_FUNCTION(name, expression, ...)                                  \
  struct name {                                                                 \
    template <class T>                                                          \
    __device__ static T on_device(T x, [[maybe_unused]] T y) {                  \
      return expression;                                                        \
    }                                                                           \
    static long double on_host(long double x, [[maybe_unused]] long double y) { \
      return std::expression;                                                   \
    }                                                                           \
  };
FUNCTIONS(DEFINE_FUNCTION)

template <class Function, class T>
__global__ void evaluate(const T* x, T* results) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = Function::on_device(x[i], x[i ^ 1]);
}

template <class Function, class T>
void compare_with_libm(const char* name, double low, double high, int ulps) {
  std::mt19937_64 generator(1);
  std::uniform_real_distribution<double> distribution(low, high);
  const auto x = tabulate(kCount, [&](int) { return static_cast<T>(distribution(generator)); });
  const DeviceArray<T> input(x);
  const DeviceArray<T> output(kCount);
  evaluate<Function><<<kCount / 100, 100>>>(input.data(), output.data());
  const auto results = output.read();
  for (int i = 0; i < kCount; ++i) {
    // Rounding long double's result to double can itself be one ulp off, so both sides count.
    const long double exact = Function::on_host(x[i], x[i ^ 1]);
    constexpr long double kSlack = 4 * std::numeric_limits<long double>::epsilon();
    T least = static_cast<T>(exact - std::abs(exact) * kSlack);
    T most = static_cast<T>(exact + std::abs(exact) * kSlack);
    for (int step = 0; step < ulps; ++step) {
      least = std::nextafter(least, -std::numeric_limits<T>::infinity());
      most = std::nextafter(most, std::numeric_limits<T>::infinity());
    }
    const bool close = least <= results[i] && results[i] <= most;
    if (!close) std::fprintf(stderr, "%s at %a: %a, not %La\n", name, x[i], results[i], exact);
    EXPECT(close);
  }
}

#define COMPARE_FLOAT(name, expression, low, high, float_ulps, double_ulps) \
  compare_with_libm<name, float>(#expression, low, high, float_ulps);
#define COMPARE_DOUBLE(name, expression, low, high, float_ulps, double_ulps) \
  compare_with_libm<name, double>(#expression, low, high, double_ulps);

CASE(float_functions){FUNCTIONS(COMPARE_FLOAT)} CASE(double_functions) { FUNCTIONS(COMPARE_DOUBLE) }

constexpr int kOperations = 8;

template <class Half, class Pair>
__host__ __device__ float operate(int operation, float x, float y) {
  const Half a = x;
  const Half b = y;
  switch (operation) {
    case 0: return a;
    case 1: return a + b;
    case 2: return a * b;
    case 3: return __hmax(a, -b);
    case 4: return a < b ? 1 : 0;
    case 5: return static_cast<float>(static_cast<int>(a));
    case 6: return (Pair(a, b) - Pair(b, b)).x;
    default: return (Pair(a, b) * Pair(b, b)).y;
  }
}

template <class Half, class Pair>
__global__ void operate_all(const float* x, float* results) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = operate<Half, Pair>(i % kOperations, x[i], x[i ^ 1]);
}

template <class Half, class Pair>
void compare_with_host_code() {
  auto x = random_values<float>(kCount, 1 << 20);
  for (float& value : x) value = value / 4096 - 100;
  const DeviceArray<float> input(x);
  const DeviceArray<float> output(kCount);
  operate_all<Half, Pair><<<kCount / 100, 100>>>(input.data(), output.data());
  const auto on_host = [&](int i) { return operate<Half, Pair>(i % kOperations, x[i], x[i ^ 1]); };
  EXPECT(output.read() == tabulate(kCount, on_host));
}

CASE(half_arithmetic) { compare_with_host_code<__half, __half2>(); }
CASE(bfloat16_arithmetic) { compare_with_host_code<__nv_bfloat16, __nv_bfloat162>(); }

int main(int argc, char** argv) { return run_case(argc, argv); }
