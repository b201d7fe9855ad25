// Times one kernel, checks its result, and prints how much work it did in a second.
//
//   throughput arithmetic FILE.ptx    loop iterations, summed over all warps
//   throughput matmul                 floating-point operations

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "program.h"

namespace {

/// The best of several runs, so that neither preparing the kernel nor a busy moment counts.
template <class Launch>
double best_seconds(Launch launch) {
  double best = INFINITY;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    launch();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  return best;
}

uint32_t arithmetic_on_host(uint32_t state, uint32_t rounds) {
  uint32_t mixed = 0;
  uint32_t total = 0;
  float sum = 0;
  float peak = 0;
  for (uint32_t round = 0; round < rounds; ++round) {
    state = state * 1664525 + 1013904223;
    const uint32_t top = state >> 20;
    mixed = ((top ^ mixed) << 3) + state;
    total += 4 * (mixed & 1023);
    const float x = static_cast<float>(top) / 4096;
    sum = std::fma(sum, 0.875F, std::fma(std::fma(std::fma(x, 0.25F, 0.5F), x, 1.0F), x, 1.0F));
    mixed += sum - x > peak ? top : mixed & 1023;
    peak = std::max(peak, sum - x);
  }
  uint32_t peak_bits = 0;
  std::memcpy(&peak_bits, &peak, sizeof peak);
  return total ^ peak_bits ^ mixed;
}

double warp_rounds_per_second(const char* path) {
  constexpr uint32_t kBlock = 256;
  constexpr uint32_t kThreads = 256 * kBlock;
  constexpr uint32_t kWarps = kThreads / 32;
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadFromFile(&library, path, nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaLibraryGetKernel(&kernel, library, "arithmetic"));
  auto* results = allocate<uint32_t>(kThreads);
  uint32_t rounds = 1000;
  void* arguments[] = {static_cast<void*>(&results), &rounds};
  const double seconds =
      best_seconds([&] { check(cudaLaunchKernel(kernel, kThreads / kBlock, kBlock, arguments)); });
  for (uint32_t i = 0; i < kThreads; i += 97) {
    require(results[i] == arithmetic_on_host(i, rounds), "the arithmetic is wrong");
  }
  return static_cast<double>(kWarps) * rounds / seconds;
}

constexpr int kTile = 16;

__global__ void multiply(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * kTile + y;
  const int column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int start = 0; start < n; start += kTile) {
    a_tile[y][x] = a[row * n + start + x];
    b_tile[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

double matmul_flops() {
  constexpr int kN = 512;
  auto* a = allocate<float>(kN * kN);
  auto* b = allocate<float>(kN * kN);
  auto* c = allocate<float>(kN * kN);
  for (int i = 0; i < kN * kN; ++i) {
    a[i] = static_cast<float>(i % 31);
    b[i] = static_cast<float>(i % 17);
  }
  const dim3 grid(kN / kTile, kN / kTile);
  const double seconds = best_seconds([&] { multiply<<<grid, dim3(kTile, kTile)>>>(a, b, c, kN); });
  for (int i = 0; i < kN * kN; i += 97) {
    float sum = 0;
    for (int k = 0; k < kN; ++k) sum += a[i / kN * kN + k] * b[k * kN + i % kN];
    require(c[i] == sum, "the matmul's result is wrong");
  }
  return 2.0 * kN * kN * kN / seconds;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string which = argc > 1 ? argv[1] : "";
  require((which == "arithmetic" && argc == 3) || (which == "matmul" && argc == 2),
          "usage: throughput arithmetic FILE.ptx | throughput matmul");
  std::printf("%g\n", which == "matmul" ? matmul_flops() : warp_rounds_per_second(argv[2]));
}
