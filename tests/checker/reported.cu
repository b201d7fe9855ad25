// Pairs from public bug reports, each written anew in a few lines, with the report's fix.

#include <cuda/ptx>

#include "pairs.cuh"

// https://github.com/pytorch/pytorch/pull/128455: each block of a reduction fences its partial sum,
// but the last one reads the others' sums without a fence after its atomic.
__global__ void two_stage_sum(int* sums, int* finished, int* total, bool cured) {
  sums[blockIdx.x] = static_cast<int>(blockIdx.x) + 1;  // <- no_acquire_fence: race
  __threadfence();
  if (atomicAdd(finished, 1) != static_cast<int>(gridDim.x) - 1) return;
  if (cured) __threadfence();
  int sum = 0;
  for (unsigned i = 0; i < gridDim.x; ++i) sum += sums[i];  // <- no_acquire_fence: race
  *total = sum;
}

PAIR(no_acquire_fence) {
  const DeviceArray<int> sums(4), finished(1), total(1);
  two_stage_sum<<<4, 1>>>(sums.data(), finished.data(), total.data(), cured);
  expect_result(cured, total, {10});
}

// https://github.com/NVIDIA/Fuser/pull/2391: the blocks of a split-K GEMM add to a tile in turn,
// and each passes the semaphore on without a fence.
__global__ void add_in_turn(int* tile, volatile int* turn, bool cured) {
  if (threadIdx.x == 0) {
    while (*turn != static_cast<int>(blockIdx.x)) {
    }
    __threadfence();
  }
  __syncthreads();
  tile[threadIdx.x] += 1;  // <- no_release_fence: race
  if (cured) __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) *turn = static_cast<int>(blockIdx.x) + 1;
}

PAIR(no_release_fence) {
  const DeviceArray<int> tile(64), turn(1);
  add_in_turn<<<3, 64>>>(tile.data(), turn.data(), cured);
  expect_result(cured, tile, std::vector<int>(64, 3));
}

// https://github.com/MoonshotAI/FlashKDA/issues/24: only __syncthreads() lies between plain stores
// to shared memory and the bulk copy that reads them through the async proxy.
__global__ void store_tile(int* out, bool cured) {
  namespace ptx = cuda::ptx;
  __shared__ alignas(16) int tile[64];
  tile[threadIdx.x] = 7;  // <- no_proxy_fence: race
  if (cured) ptx::fence_proxy_async(ptx::space_shared);
  __syncthreads();
  if (threadIdx.x != 0) return;
  constexpr auto kTo = ptx::space_global;
  ptx::cp_async_bulk(kTo, ptx::space_shared, out, tile, sizeof tile);  // <- no_proxy_fence: race
  ptx::cp_async_bulk_commit_group();
  ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

PAIR(no_proxy_fence) {
  const DeviceArray<int> out(64);
  store_tile<<<1, 64>>>(out.data(), cured);
  expect_result(cured, out, std::vector<int>(64, 7));
}

// https://github.com/csarofeen/pytorch/issues/1579: a warp that is predicated out leaves its slot
// of a block reduction unwritten, and the slot is summed all the same.
__global__ void count_below(int* total, unsigned limit, bool cured) {
  __shared__ int of_warp[4];
  const bool inside = threadIdx.x < limit;
  const int count = __popc(__ballot_sync(~0U, inside));
  if (threadIdx.x % 32 == 0 && (inside || cured)) of_warp[threadIdx.x / 32] = count;
  __syncthreads();
  if (threadIdx.x < 4) atomicAdd(total, of_warp[threadIdx.x]);  // <- unwritten_slot: uninitialized
}

PAIR(unwritten_slot) {
  const DeviceArray<int> total(1);
  count_below<<<1, 128>>>(total.data(), 50, cured);
  expect_result(cured, total, {50});
}

// https://github.com/NVlabs/cuda-oxide/issues/619: a buffer is freed on the stream that allocated
// it, while another stream still uses it. Either may come first.
__global__ void copy_word(int* to, const int* from) {
  *to = *from;  // <- free_on_another_stream: stream-race or use-after-free
}

PAIR(free_on_another_stream) {
  const DeviceArray<int> out(1);
  cudaStream_t owner = non_blocking_stream(), user = non_blocking_stream();
  cudaEvent_t used = nullptr;
  int* buffer = nullptr;
  CUDA(cudaEventCreate(&used));
  CUDA(cudaMallocAsync(&buffer, sizeof(int), owner));
  CUDA(cudaMemsetAsync(buffer, 1, sizeof(int), owner));
  CUDA(cudaDeviceSynchronize());
  copy_word<<<1, 1, 0, user>>>(out.data(), buffer);
  CUDA(cudaEventRecord(used, user));
  if (cured) CUDA(cudaStreamWaitEvent(owner, used));
  cudaFreeAsync(buffer, owner);  // <- free_on_another_stream: stream-race or use-after-free
  CUDA(cudaDeviceSynchronize());
  expect_result(cured, out, {0x01010101});
}

// https://github.com/alpaka-group/alpaka/issues/850: cudaMemcpy is taken to wait for a stream that
// was created as non-blocking.
__global__ void set_word(int* word) {
  *word = 5;  // <- copy_beside_a_stream: stream-race
}

PAIR(copy_beside_a_stream) {
  const DeviceArray<int> word(1);
  cudaStream_t stream = non_blocking_stream();
  int value = 0;
  CUDA(cudaDeviceSynchronize());
  set_word<<<1, 1, 0, stream>>>(word.data());
  constexpr auto kWay = cudaMemcpyDeviceToHost;
  if (cured) {
    CUDA(cudaMemcpyAsync(&value, word.data(), sizeof value, kWay, stream));
  } else {
    cudaMemcpy(&value, word.data(), sizeof value, kWay);  // <- copy_beside_a_stream: stream-race
  }
  CUDA(cudaDeviceSynchronize());
  EXPECT(!cured || value == 5);
}

int main(int argc, char** argv) { return run_case(argc, argv); }
