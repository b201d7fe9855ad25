// Textbook kernels, in which threads work together.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <numeric>

#include "check.cuh"

namespace cg = cooperative_groups;

constexpr int kTile = 16;

__global__ void multiply(const float* a, const float* b, float* c, int rows, int inner,
                         int columns) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * kTile + y;
  const int column = blockIdx.x * kTile + x;
  float sum = 0;
  for (int start = 0; start < inner; start += kTile) {
    a_tile[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : 0;
    b_tile[y][x] = column < columns && start + y < inner ? b[(start + y) * columns + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < rows && column < columns) c[row * columns + column] = sum;
}

CASE(tiled_matmul) {
  constexpr int kRows = 70;
  constexpr int kInner = 101;
  constexpr int kColumns = 53;
  const auto a = random_values<float>(kRows * kInner, 100);
  const auto b = random_values<float>(kInner * kColumns, 100);
  const DeviceArray<float> device_a(a);
  const DeviceArray<float> device_b(b);
  const DeviceArray<float> c(kRows * kColumns);
  multiply<<<dim3(4, 5), dim3(kTile, kTile)>>>(device_a.data(), device_b.data(), c.data(), kRows,
                                               kInner, kColumns);
  const auto expected = tabulate(kRows * kColumns, [&](int i) {
    float sum = 0;
    for (int k = 0; k < kInner; ++k) {
      sum += a[i / kColumns * kInner + k] * b[k * kColumns + i % kColumns];
    }
    return sum;
  });
  EXPECT(c.read() == expected);
}

__device__ double warp_sum(double value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0U, value, offset);
  return value;
}

__global__ void add_up(const double* values, int count, float* total) {
  extern __shared__ double partial[];
  double sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    sum += values[i];
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, static_cast<float>(sum));
}

CASE(shuffle_reduction) {
  const auto values = random_values<double>(100003, 100);
  const DeviceArray<double> input(values);
  const DeviceArray<float> total(1);
  add_up<<<37, 192, 6 * sizeof(double)>>>(input.data(), values.size(), total.data());
  EXPECT(total.read()[0] == std::accumulate(values.begin(), values.end(), 0.0));
}

__global__ void count_bytes(const unsigned char* bytes, int count, unsigned* bins) {
  __shared__ unsigned own[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) own[i] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    atomicAdd(&own[bytes[i]], 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], own[i]);
}

CASE(histogram) {
  const auto bytes = random_values<unsigned char>(200001, 256);
  const DeviceArray<unsigned char> input(bytes);
  const DeviceArray<unsigned> bins(256);
  count_bytes<<<20, 100>>>(input.data(), bytes.size(), bins.data());
  std::vector<unsigned> expected(256);
  for (const unsigned char byte : bytes) ++expected[byte];
  EXPECT(bins.read() == expected);
}

__global__ void add_under_lock(int* lock, volatile int* total) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *total = *total + static_cast<int>(threadIdx.x);
  __threadfence();
  atomicExch(lock, 0);
}

CASE(spin_lock_within_a_warp) {
  const DeviceArray<int> lock(1);
  const DeviceArray<int> total(1);
  add_under_lock<<<6, 64>>>(lock.data(), total.data());
  EXPECT(total.read()[0] == 6 * (63 * 64 / 2));
}

constexpr int kRounds = 5;

__global__ void mirror_rounds(int* values) {
  const cg::grid_group grid = cg::this_grid();
  const int i = grid.thread_rank();
  for (int round = 0; round < kRounds; ++round) {
    const int mirrored = values[grid.size() - 1 - i];
    grid.sync();
    values[i] += 2 * mirrored;
    grid.sync();
  }
}

CASE(grid_sync) {
  cudaDeviceProp properties{};
  CUDA(cudaGetDeviceProperties(&properties, 0));
  const int count = 2 * properties.multiProcessorCount * 64;
  auto expected = random_values<int>(count, 1000);
  const DeviceArray<int> values(expected);
  int* pointer = values.data();
  void* arguments[] = {static_cast<void*>(&pointer)};
  CUDA(cudaLaunchCooperativeKernel(mirror_rounds, count / 64, 64, arguments));
  for (int round = 0; round < kRounds; ++round) {
    expected = tabulate(count, [&](int i) { return expected[i] + 2 * expected[count - 1 - i]; });
  }
  EXPECT(values.read() == expected);
}

__global__ void use_groups(const int* values, int4* results) {
  const cg::thread_block block = cg::this_thread_block();
  const int i = block.thread_rank();
  const auto eight = cg::tiled_partition<8>(block);
  const auto warp = cg::tiled_partition<32>(block);
  results[i].x = cg::reduce(eight, values[i], cg::greater<int>());
  results[i].y = cg::inclusive_scan(cg::tiled_partition<16>(block), values[i]);
  results[i].z = eight.shfl(values[i], 3);
  results[i].w = cg::reduce(cg::labeled_partition(warp, i % 3), values[i], cg::plus<int>());
}

CASE(cooperative_group_tiles) {
  const auto values = random_values<int>(96, 1000);
  const DeviceArray<int> input(values);
  const DeviceArray<int4> output(96);
  use_groups<<<1, 96>>>(input.data(), output.data());
  const auto results = output.read();
  for (int i = 0; i < 96; ++i) {
    int4 expected{0, 0, values[i / 8 * 8 + 3], 0};
    for (int j = 0; j < 96; ++j) {
      if (j / 8 == i / 8) expected.x = std::max(expected.x, values[j]);
      if (j / 16 == i / 16 && j <= i) expected.y += values[j];
      if (j / 32 == i / 32 && j % 3 == i % 3) expected.w += values[j];
    }
    EXPECT(results[i].x == expected.x);
    EXPECT(results[i].y == expected.y);
    EXPECT(results[i].z == expected.z);
    EXPECT(results[i].w == expected.w);
  }
}

int main(int argc, char** argv) { return run_case(argc, argv); }
