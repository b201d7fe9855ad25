// Pairs whose bug is in tensor memory.

#include <cuda/ptx>

#include "descriptors.cuh"
#include "pairs.cuh"

namespace ptx = cuda::ptx;

/// The instruction descriptor of an f16 product into f32, with M = 128 and N = 8.
constexpr uint32_t kProduct = 1U << 4 | 1U << 17 | 8U << 24;

__global__ void multiply(int* out, bool waits_for_store, bool waits_for_product) {
  __shared__ alignas(128) int tile[1024];
  __shared__ uint32_t base;
  __shared__ uint64_t done;
  if (threadIdx.x < 32) ptx::tcgen05_alloc(ptx::cta_group_1, &base, 32);
  if (threadIdx.x == 0) ptx::mbarrier_init(&done, 1);
  for (unsigned i = threadIdx.x; i < 1024; i += 128) tile[i] = kTwoHalfOnes;
  ptx::fence_proxy_async();
  __syncthreads();
  const uint32_t own = base + (threadIdx.x / 32 * 32 << 16);
  uint32_t d[8] = {__float_as_uint(1)};
  ptx::tcgen05_st_32x32b(own, d);  // <- no_wait_for_store: race
  if (waits_for_store) ptx::tcgen05_wait_st();
  ptx::tcgen05_fence_before_thread_sync();
  __syncthreads();
  if (threadIdx.x == 0) {
    const uint32_t none[4] = {};  // No lane is disabled.
    const uint64_t matrix = descriptor_of(tile) | uint64_t{1} << 46;
    ptx::tcgen05_fence_after_thread_sync();
    // vv no_wait_for_store, no_wait_for_product: race
    ptx::tcgen05_mma(ptx::kind_f16, ptx::cta_group_1, base, matrix, matrix, kProduct, none, true,
                     ptx::n32_t<0>());
    ptx::tcgen05_commit(ptx::cta_group_1, &done);
  }
  __syncthreads();
  while (waits_for_product && !ptx::mbarrier_try_wait_parity(&done, 0)) {
  }
  ptx::tcgen05_wait_st();
  ptx::tcgen05_fence_after_thread_sync();
  ptx::tcgen05_ld_32x32b(d, own);  // <- no_wait_for_product: race
  ptx::tcgen05_wait_ld();
  out[threadIdx.x] = static_cast<int>(__uint_as_float(d[0]));
  __syncthreads();
  if (threadIdx.x < 32) ptx::tcgen05_dealloc(ptx::cta_group_1, base, 32);
}
void multiply_with(bool waits_for_store, bool waits_for_product) {
  const DeviceArray<int> out(128);
  multiply<<<1, 128>>>(out.data(), waits_for_store, waits_for_product);
  expect_result(waits_for_store && waits_for_product, out, std::vector(128, 17));
}
PAIR(no_wait_for_store) { multiply_with(cured, true); }
PAIR(no_wait_for_product) { multiply_with(true, cured); }

int main(int argc, char** argv) { return run_case(argc, argv); }
