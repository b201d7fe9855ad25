// A whole program of several kernels: implicit steps of the heat equation on a torus, each solved
// by conjugate gradients, and then CUB's radix sort for the median temperature, which it prints.
//
//   heat STEPS

#include <algorithm>
#include <cmath>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <numeric>
#include <random>

#include "program.h"

namespace {

constexpr int kSide = 2048;
constexpr int kCells = kSide * kSide;
constexpr int kBlock = 256;
constexpr int kIterations = 20;  // The condition number is 9, so each halves the error.

/// One element of (1 - Laplacian) u.
__host__ __device__ float implicit_step(const float* u, int x, int y) {
  return 5 * u[y * kSide + x] - u[y * kSide + (x + 1) % kSide] -
         u[y * kSide + (x + kSide - 1) % kSide] - u[(y + 1) % kSide * kSide + x] -
         u[(y + kSide - 1) % kSide * kSide + x];
}

__global__ void apply(const float* in, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * kSide + x] = implicit_step(in, x, y);
}

/// The old temperatures are both the right-hand side and the first guess.
__global__ void begin(const float* u, const float* applied, float* residual, float* direction) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  residual[i] = direction[i] = u[i] - applied[i];
}

__global__ void dot(const float* a, const float* b, double* total) {
  using Reduce = cub::BlockReduce<float, kBlock>;
  __shared__ Reduce::TempStorage storage;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float sum = Reduce(storage).Sum(a[i] * b[i]);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void advance(float* u, float* residual, const float* direction, const float* applied,
                        float alpha) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  u[i] += alpha * direction[i];
  residual[i] -= alpha * applied[i];
}

__global__ void turn(float* direction, const float* residual, float beta) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  direction[i] = residual[i] + beta * direction[i];
}

class Solver {
 public:
  void step(float* u) {
    const dim3 tiles(kSide / 32, kSide / 8);
    const dim3 tile(32, 8);
    apply<<<tiles, tile>>>(u, applied_);
    begin<<<kCells / kBlock, kBlock>>>(u, applied_, residual_, direction_);
    double norm = inner_product(residual_, residual_);
    for (int iteration = 0; iteration < kIterations; ++iteration) {
      apply<<<tiles, tile>>>(direction_, applied_);
      const double alpha = norm / inner_product(direction_, applied_);
      advance<<<kCells / kBlock, kBlock>>>(u, residual_, direction_, applied_, alpha);
      const double next = inner_product(residual_, residual_);
      turn<<<kCells / kBlock, kBlock>>>(direction_, residual_, next / norm);
      norm = next;
    }
    check(cudaDeviceSynchronize());
  }

 private:
  double inner_product(const float* a, const float* b) {
    check(cudaMemset(total_, 0, sizeof(double)));
    dot<<<kCells / kBlock, kBlock>>>(a, b, total_);
    check(cudaDeviceSynchronize());
    return *total_;
  }

  float* applied_ = allocate<float>(kCells);
  float* residual_ = allocate<float>(kCells);
  float* direction_ = allocate<float>(kCells);
  double* total_ = allocate<double>(1);
};

double mean(const float* u) { return std::accumulate(u, u + kCells, 0.0) / kCells; }

}  // namespace

int main(int argc, char** argv) {
  const long steps = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  require(steps > 0, "usage: heat STEPS");
  auto* u = allocate<float>(kCells);
  auto* before = allocate<float>(kCells);
  auto* sorted = allocate<float>(kCells);
  std::minstd_rand random;
  std::generate_n(u, kCells, [&] { return std::uniform_real_distribution<float>()(random); });
  const double heat = mean(u);

  Solver solver;
  for (long step = 0; step < steps; ++step) {
    check(cudaMemcpy(before, u, kCells * sizeof(float), cudaMemcpyDefault));
    solver.step(u);
  }
  run_cub([&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, u, sorted, kCells);
  });

  for (int i = 0; i < kCells; ++i) {
    require(std::abs(implicit_step(u, i % kSide, i / kSide) - before[i]) < 1e-4F,
            "the last step does not solve its equation");
  }
  require(std::is_sorted(sorted, sorted + kCells), "the sort is wrong");
  require(std::abs(mean(sorted) - heat) < 1e-5, "heat was not conserved");
  std::printf("%g\n", sorted[kCells / 2]);
}
