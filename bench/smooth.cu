// A small whole program: fills an array, smooths it, and checks the result on the device. It prints
// the seconds that the smoothing took.
//
//   smooth ELEMENTS STEPS

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "program.h"

namespace {

constexpr int kPeriod = 4;

// Smoothing halves a wave of this period, and leaves a constant as it is.
__device__ float wave(int i) { return i % 2 == 0 ? 0 : 2 - i % kPeriod; }

__global__ void fill(float* first, float* second, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) first[i] = second[i] = 1 + wave(i);
}

__global__ void smooth(const float* in, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = 0.5F * in[i] + 0.25F * (in[i > 0 ? i - 1 : n - 1] + in[i < n - 1 ? i + 1 : 0]);
}

__global__ void count_correct(const float* values, float amplitude, int* count, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int correct =
      __syncthreads_count(i < n && fabsf(values[i] - 1 - amplitude * wave(i)) < 1e-6F);
  if (threadIdx.x == 0) atomicAdd(count, correct);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 3, "usage: smooth ELEMENTS STEPS");
  const long n = std::strtol(argv[1], nullptr, 10);
  const long steps = std::strtol(argv[2], nullptr, 10);
  require(n > 0 && n <= 1 << 30 && n % kPeriod == 0,
          "ELEMENTS must be a multiple of 4, up to 2^30");
  const unsigned blocks = (n + 255) / 256;
  float* current = nullptr;
  float* next = nullptr;
  int* count = nullptr;
  check(cudaMalloc(&current, n * sizeof(float)));
  check(cudaMalloc(&next, n * sizeof(float)));
  check(cudaMallocManaged(&count, sizeof(int)));
  *count = 0;
  fill<<<blocks, 256>>>(current, next, n);
  check(cudaDeviceSynchronize());

  const auto start = std::chrono::steady_clock::now();
  float amplitude = 1;
  for (long step = 0; step < steps; ++step) {
    smooth<<<blocks, 256>>>(current, next, n);
    std::swap(current, next);
    amplitude /= 2;
  }
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  count_correct<<<blocks, 256>>>(current, amplitude, count, n);
  check(cudaDeviceSynchronize());
  require(*count == n, "the result is wrong");
  std::printf("%g\n", taken.count());
}
