// Pairs whose bug is in asynchronous copies, a cluster or wgmma.

#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include <cuda/ptx>

#include "descriptors.cuh"
#include "pairs.cuh"

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

__global__ void stage(int* out, const int* in, bool waits, bool synchronizes) {
  __shared__ int tile[64];
  // vv no_wait_group, no_barrier_after_wait: race
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
  __pipeline_commit();
  if (waits) __pipeline_wait_prior(0);
  if (synchronizes) __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];  // <- no_wait_group, no_barrier_after_wait: race
}
void stage_with(bool waits, bool synchronizes) {
  const DeviceArray<int> out(64), in(std::vector(64, 5));
  stage<<<1, 64>>>(out.data(), in.data(), waits, synchronizes);
  expect_result(waits && synchronizes, out, std::vector(64, 5));
}
PAIR(no_wait_group) { stage_with(cured, true); }
PAIR(no_barrier_after_wait) { stage_with(true, cured); }

/// Two rounds through one buffer.
__global__ void load_in_bulk(int* out, const int* in, bool cured) {
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t full[2];
  if (threadIdx.x < 2) ptx::mbarrier_init(&full[threadIdx.x], 1);
  __syncthreads();
  for (uint64_t& barrier : full) {
    if (threadIdx.x == 0) {
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier,
                                     sizeof tile);
      // vv buffer_still_in_use: race
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, in, sizeof tile, &barrier);
    }
    while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
    }
    out[threadIdx.x] += tile[threadIdx.x];  // <- buffer_still_in_use: race
    if (cured) __syncthreads();
  }
}
PAIR(buffer_still_in_use) {
  const DeviceArray<int> out(64), in(std::vector(64, 5));
  load_in_bulk<<<1, 64>>>(out.data(), in.data(), cured);
  expect_result(cured, out, std::vector(64, 10));
}

__global__ void store_in_bulk(int* out, bool cured) {
  __shared__ alignas(16) int tile[32];
  for (int round = 0; round < 2; ++round) {
    tile[threadIdx.x] = 1;  // <- no_bulk_wait: race
    ptx::fence_proxy_async();
    __syncthreads();
    if (threadIdx.x == 0) {
      // vv no_bulk_wait: race
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out + round * 32, tile, sizeof tile);
      ptx::cp_async_bulk_commit_group();
      if (cured) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
    }
    __syncthreads();
  }
}
PAIR(no_bulk_wait) {
  const DeviceArray<int> out(64);
  store_in_bulk<<<1, 32>>>(out.data(), cured);
  expect_result(cured, out, std::vector(64, 1));
}

__global__ void __cluster_dims__(2) exchange(int* out, bool cured) {
  __shared__ int tile[32];
  const cg::cluster_group cluster = cg::this_cluster();
  tile[threadIdx.x] = 3;  // <- no_cluster_barrier: race
  cured ? cluster.sync() : __syncthreads();
  const int* theirs = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
  const int value = theirs[threadIdx.x];  // <- no_cluster_barrier: race
  cluster.sync();
  if (cured) out[blockIdx.x * 32 + threadIdx.x] = value;
  if (!cured) asm volatile("" ::"r"(value));
}
PAIR(no_cluster_barrier) {
  const DeviceArray<int> out(64);
  exchange<<<2, 32>>>(out.data(), cured);
  expect_result(cured, out, std::vector(64, 3));
}

__global__ void multiply(int* out, bool fences, bool waits) {
  __shared__ alignas(128) int tile[512];
  // vv no_fence_for_wgmma: race
  for (unsigned i = threadIdx.x; i < 512; i += 128) tile[i] = kTwoHalfOnes;
  if (fences) ptx::fence_proxy_async();
  __syncthreads();
  float d[4] = {};
  const uint64_t matrix = descriptor_of(tile);
  asm volatile("wgmma.fence.sync.aligned;");
  // clang-format off
  // vv no_fence_for_wgmma, no_wgmma_wait: race
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(matrix) : "memory");
  // clang-format on
  asm volatile("wgmma.commit_group.sync.aligned;");
  if (waits) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  __syncthreads();
  static_cast<volatile int*>(tile)[threadIdx.x] = 0;  // <- no_wgmma_wait: race
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0])::"memory");
  out[threadIdx.x] = static_cast<int>(d[0]);
}
void multiply_with(bool fences, bool waits) {
  const DeviceArray<int> out(128);
  multiply<<<1, 128>>>(out.data(), fences, waits);
  expect_result(fences && waits, out, std::vector(128, 16));
}
PAIR(no_fence_for_wgmma) { multiply_with(cured, true); }
PAIR(no_wgmma_wait) { multiply_with(true, cured); }

/// Rows r and r + 4 of the tile share an address, as in Triton's layouts with copies of a value.
__global__ void store_rows_twice(int* out, bool transposes, bool cured) {
  __shared__ alignas(16) int rows[4][4];
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(rows[threadIdx.x % 4]));
  const uint32_t row = threadIdx.x / 4, pair = threadIdx.x % 4;
  if (transposes) {
    const uint32_t value = 0x10001 * (cured ? row : pair);
    // vv unequal_columns: race
    asm volatile("stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%0], {%1};" ::"r"(address),
                 "r"(value));
  } else {
    const uint32_t value = cured ? pair : row;
    // vv unequal_rows: race
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" ::"r"(address), "r"(value));
  }
  __syncthreads();
  if (threadIdx.x < 4) out[threadIdx.x] = rows[3][threadIdx.x];
}
PAIR(unequal_rows) {
  const DeviceArray<int> out(4);
  store_rows_twice<<<1, 32>>>(out.data(), false, cured);
  expect_result(cured, out, {0, 1, 2, 3});
}
PAIR(unequal_columns) {
  const DeviceArray<int> out(4);
  store_rows_twice<<<1, 32>>>(out.data(), true, cured);
  expect_result(cured, out, {0x10000, 0x30002, 0x50004, 0x70006});
}

int main(int argc, char** argv) { return run_case(argc, argv); }
