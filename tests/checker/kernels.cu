// Pairs whose bug is within one kernel.

#include <cooperative_groups.h>

#include <cuda/atomic>

#include "pairs.cuh"

namespace cg = cooperative_groups;

__device__ unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void rotate(int* out, bool cured) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;  // <- no_syncthreads: race
  if (cured) __syncthreads();
  out[thread_number()] = tile[(threadIdx.x + 63) % 64];  // <- no_syncthreads: race
}
PAIR(no_syncthreads) {
  const DeviceArray<int> out(256);
  rotate<<<4, 64>>>(out.data(), cured);
  expect_result(cured, out, std::vector(256, 1));
}

__global__ void halve(int* out, bool cured) {
  __shared__ int sums[32];
  sums[threadIdx.x] = 1;
  __syncwarp();
  for (unsigned distance = 16; distance != 0; distance /= 2) {
    // vv no_syncwarp: race
    if (threadIdx.x < distance) sums[threadIdx.x] += sums[threadIdx.x + distance];
    if (cured) __syncwarp();
  }
  if (threadIdx.x == 0) *out = sums[0];
}
PAIR(no_syncwarp) {
  const DeviceArray<int> out(1);
  halve<<<1, 32>>>(out.data(), cured);
  expect_result(cured, out, {32});
}

__global__ void count_blocks(int* count, bool cured) {
  if (threadIdx.x != 0) return;
  if (cured) {
    atomicAdd(count, 1);
  } else {
    *count += 1;  // <- plain_counter: race
  }
}
PAIR(plain_counter) {
  const DeviceArray<int> count(1);
  count_blocks<<<2, 32>>>(count.data(), cured);
  expect_result(cured, count, {2});
}

__global__ void name_a_block(int* winner, int mask) {
  *winner = static_cast<int>(blockIdx.x) & mask;  // <- different_values: race
}
PAIR(different_values) {
  const DeviceArray<int> winner(1);
  name_a_block<<<64, 32>>>(winner.data(), cured ? 0 : 1);
  expect_result(cured, winner, {0});
}

__global__ void mirror(int* values, bool cured) {
  const int other = values[63 - threadIdx.x];  // <- global_in_a_block: race
  if (cured) __syncthreads();
  values[threadIdx.x] = other + 1;  // <- global_in_a_block: race
}
PAIR(global_in_a_block) {
  const DeviceArray<int> values(64);
  mirror<<<1, 64>>>(values.data(), cured);
  expect_result(cured, values, std::vector(64, 1));
}

/// All 64 threads load a tile of 16, as in Triton, and the first 16 update it in place.
__global__ void update_small_tile(int* tile, int* copies, unsigned copiers) {
  const int value = tile[threadIdx.x % 16];             // <- spare_warp_stores: race
  if (threadIdx.x < 16) tile[threadIdx.x] = value + 1;  // <- spare_warp_stores: race
  if (threadIdx.x < copiers) copies[threadIdx.x] = value;
}
PAIR(spare_warp_stores) {
  const DeviceArray<int> tile(16), copies(64);
  update_small_tile<<<1, 64>>>(tile.data(), copies.data(), cured ? 16 : 64);
  expect_result(cured, tile, std::vector(16, 1));
}

__global__ void scatter(int* out, unsigned bins) {
  out[threadIdx.x * 7 % bins] = static_cast<int>(threadIdx.x);  // <- colliding_lanes: race
}
PAIR(colliding_lanes) {
  const DeviceArray<int> out(32);
  scatter<<<1, 32>>>(out.data(), cured ? 32 : 31);
}

__global__ void follow_previous(int* ranks, bool cured) {
  for (unsigned turn = 1; turn < gridDim.x; ++turn) {
    // vv block_order: race
    if (blockIdx.x == turn && threadIdx.x == 0) ranks[turn] = ranks[turn - 1] + 1;
    if (cured) cg::this_grid().sync();
  }
}
PAIR(block_order) {
  const DeviceArray<int> ranks(4);
  int* data = ranks.data();
  void* arguments[] = {static_cast<void*>(&data), &cured};
  CUDA(cudaLaunchCooperativeKernel(follow_previous, 4, 64, arguments));
  expect_result(cured, ranks, {0, 1, 2, 3});
}

__global__ void count_threads(int* count, bool cured) {
  if (cured) {
    atomicAdd(count, 1);
  } else {
    atomicAdd_block(count, 1);  // <- atomic_scope: race
  }
}
PAIR(atomic_scope) {
  const DeviceArray<int> count(1);
  count_threads<<<2, 32>>>(count.data(), cured);
  expect_result(cured, count, {64});
}

enum class Flaw { None, FenceScope, RelaxedRead, NoBarrier, WrongFlag };

/// Blocks 0 and 1 each publish a word, and block 2 reads the first.
__global__ void pass_message(int* data, int* flags, int* out, Flaw flaw) {
  using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
  if (blockIdx.x < 2) {
    // vv fence_scope, relaxed_read, early_flag, wrong_flag: race
    if (threadIdx.x == 32) data[blockIdx.x] = 7;
    if (flaw != Flaw::NoBarrier) __syncthreads();
    if (threadIdx.x != 0) return;
    flaw == Flaw::FenceScope ? __threadfence_block() : __threadfence();
    Flag(flags[blockIdx.x]).store(1, cuda::memory_order_relaxed);
  } else if (threadIdx.x == 0) {
    while (Flag(flags[flaw == Flaw::WrongFlag ? 1 : 0]).load(cuda::memory_order_relaxed) == 0) {
    }
    if (flaw != Flaw::RelaxedRead)
      cuda::atomic_thread_fence(cuda::memory_order_acquire, cuda::thread_scope_device);
    *out = data[0];  // <- fence_scope, relaxed_read, early_flag, wrong_flag: race
  }
}
void pass_message_with(bool cured, Flaw flaw) {
  const DeviceArray<int> data(2), flags(2), out(1);
  pass_message<<<3, 64>>>(data.data(), flags.data(), out.data(), cured ? Flaw::None : flaw);
  expect_result(cured, out, {7});
}
PAIR(fence_scope) { pass_message_with(cured, Flaw::FenceScope); }
PAIR(relaxed_read) { pass_message_with(cured, Flaw::RelaxedRead); }
PAIR(early_flag) { pass_message_with(cured, Flaw::NoBarrier); }
PAIR(wrong_flag) { pass_message_with(cured, Flaw::WrongFlag); }

__global__ void add_under_lock(int* lock, int* sum, bool cured) {
  if (threadIdx.x % 16 != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  if (cured) __threadfence();
  *sum += 1;  // <- lock_without_fences: race
  if (cured) __threadfence();
  atomicExch(lock, 0);
}
PAIR(lock_without_fences) {
  const DeviceArray<int> lock(1), sum(1);
  add_under_lock<<<8, 64>>>(lock.data(), sum.data(), cured);
  expect_result(cured, sum, {32});
}

/// The cure is the Programming Guide's loop, whose first read is only a guess.
__global__ void raise_maximum(int* maximum, int* plain, bool cured) {
  const int own = static_cast<int>(thread_number());
  if (!cured) *plain = max(*plain, own);  // <- plain_maximum: race
  for (int old = *maximum; cured && old < own;) old = atomicCAS(maximum, old, own);
}
PAIR(plain_maximum) {
  const DeviceArray<int> maximum(1), plain(1);
  raise_maximum<<<4, 64>>>(maximum.data(), plain.data(), cured);
  expect_result(cured, maximum, {255});
}

__global__ void histogram(int* out, bool cured) {
  __shared__ int bins[4];
  if (cured && threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[threadIdx.x % 4], 1);
  __syncthreads();
  if (threadIdx.x < 4) out[threadIdx.x] = bins[threadIdx.x];  // <- unset_shared: uninitialized
}
PAIR(unset_shared) {
  const DeviceArray<int> out(4);
  histogram<<<1, 64>>>(out.data(), cured);
  expect_result(cured, out, std::vector(4, 16));
}

/// The cure still loads the padding, but does not use it.
__global__ void sum_padded(int* out, unsigned count, unsigned used) {
  __shared__ volatile int tile[32];
  if (threadIdx.x < count) tile[threadIdx.x] = 1;
  __syncwarp();
  const int loaded = tile[threadIdx.x];  // <- padding_in_a_sum: uninitialized
  int sum = threadIdx.x < used ? loaded : 0;
  for (int distance = 16; distance != 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x == 0) *out = sum;
}
PAIR(padding_in_a_sum) {
  const DeviceArray<int> out(1);
  sum_padded<<<1, 32>>>(out.data(), 20, cured ? 20 : 21);
  expect_result(cured, out, {20});
}

__global__ void look_up(int* out, int filled, int index) {
  int table[64];
  for (int i = 0; i < filled; ++i) table[i] = i;
  *out = table[index];  // <- unset_local: uninitialized
}
PAIR(unset_local) {
  const DeviceArray<int> out(1);
  look_up<<<1, 1>>>(out.data(), cured ? 41 : 40, 40);
  expect_result(cured, out, {40});
}

__global__ void add_one(int* count) {
  atomicAdd(count, 1);  // <- counter_not_cleared: uninitialized
}
PAIR(counter_not_cleared) {
  int* count = nullptr;
  CUDA(cudaMalloc(&count, sizeof(int)));
  if (cured) CUDA(cudaMemset(count, 0, sizeof(int)));
  add_one<<<2, 32>>>(count);
  CUDA(cudaFree(count));
}

__global__ void many_registers(float* values, int rounds) {  // <- too_many_registers: launch
  constexpr int kCount = 100;
  float own[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) own[i] = values[i * blockDim.x + threadIdx.x];
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) own[i] *= own[(i + 1) % kCount];
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i * blockDim.x + threadIdx.x] = own[i];
}
PAIR(too_many_registers) {
  const DeviceArray<float> values(102400);
  many_registers<<<1, cured ? 256 : 1024>>>(values.data(), 1);  // <- too_many_registers: launch
  EXPECT((cudaGetLastError() == cudaSuccess) == cured);
}

int main(int argc, char** argv) { return run_case(argc, argv); }
