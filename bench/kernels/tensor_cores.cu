// C = A B in f16 with f32 accumulators, as tensor-core kernels are usually written. All three
// matrices are row-major and n x n, where n is a multiple of 128. Each block computes a 128 x 128
// tile of C.

#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

namespace {

constexpr int kSide = 128;
constexpr int kDepth = 32;
constexpr int kSkew = 8;  // Pads rows to avoid bank conflicts.

struct alignas(32) Tiles {
  half a[kSide][kDepth + kSkew];
  half b[kDepth][kSide + kSkew];
};

/// Calls `copy(to, from)` for this thread's 16-byte pieces of the tiles at `k`.
template <class Copy>
__device__ void fetch(Tiles& tiles, const half* a, const half* b, int n, int k, Copy copy) {
#pragma unroll
  for (int round = 0; round < 2; ++round) {
    const int i = threadIdx.x + round * 256;
    copy(&tiles.a[i / 4][i % 4 * 8], a + (blockIdx.y * kSide + i / 4) * n + k + i % 4 * 8);
    copy(&tiles.b[i / 16][i % 16 * 8], b + (k + i / 16) * n + blockIdx.x * kSide + i % 16 * 8);
  }
}

template <bool Transposed>
__device__ void load_matrices(unsigned (&r)[4], const half* row) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address));
  }
}

__device__ void multiply(float (&c)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

}  // namespace

extern "C" __global__ void gemm_wmma(const half* a, const half* b, float* c, int n) {
  using namespace nvcuda::wmma;
  __shared__ Tiles tiles;
  const int row = threadIdx.x / 32 / 2 * 32;
  const int column = threadIdx.x / 32 % 2 * 64;
  fragment<accumulator, 16, 16, 16, float> sums[2][4];
  for (auto& line : sums) {
    for (auto& sum : line) fill_fragment(sum, 0);
  }
  for (int k = 0; k < n; k += kDepth) {
    fetch(tiles, a, b, n, k, [](half* to, const half* from) {
      *reinterpret_cast<int4*>(to) = *reinterpret_cast<const int4*>(from);
    });
    __syncthreads();
    for (int step = 0; step < kDepth; step += 16) {
      fragment<matrix_a, 16, 16, 16, half, row_major> left[2];
      fragment<matrix_b, 16, 16, 16, half, row_major> right;
      for (int i = 0; i < 2; ++i) {
        load_matrix_sync(left[i], &tiles.a[row + 16 * i][step], kDepth + kSkew);
      }
      for (int j = 0; j < 4; ++j) {
        load_matrix_sync(right, &tiles.b[step][column + 16 * j], kSide + kSkew);
        for (int i = 0; i < 2; ++i) mma_sync(sums[i][j], left[i], right, sums[i][j]);
      }
    }
    __syncthreads();
  }
  c += (blockIdx.y * kSide + row) * n + blockIdx.x * kSide + column;
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 4; ++j)
      store_matrix_sync(c + 16 * (i * n + j), sums[i][j], n, mem_row_major);
  }
}

extern "C" __global__ void gemm_mma(const half* a, const half* b, float* c, int n) {
  __shared__ Tiles stages[2];
  const int lane = threadIdx.x % 32;
  const int row = threadIdx.x / 32 / 2 * 32;
  const int column = threadIdx.x / 32 % 2 * 64;
  const auto start = [&](int k) {
    if (k < n) {
      fetch(stages[k / kDepth % 2], a, b, n, k,
            [](half* to, const half* from) { __pipeline_memcpy_async(to, from, 16); });
    }
    __pipeline_commit();
  };
  float sums[2][8][4] = {};
  start(0);
  for (int k = 0; k < n; k += kDepth) {
    __pipeline_wait_prior(0);
    __syncthreads();
    start(k + kDepth);
    const Tiles& tiles = stages[k / kDepth % 2];
#pragma unroll
    for (int step = 0; step < kDepth; step += 16) {
      unsigned left[2][4];
      for (int i = 0; i < 2; ++i) {
        load_matrices<false>(left[i], &tiles.a[row + 16 * i + lane % 16][step + lane / 16 * 8]);
      }
#pragma unroll
      for (int j = 0; j < 8; j += 2) {
        unsigned right[4];
        load_matrices<true>(right, &tiles.b[step + lane % 16][column + 8 * (j + lane / 16)]);
        for (int i = 0; i < 4; ++i)
          multiply(sums[i / 2][j + i % 2], left[i / 2], right + i % 2 * 2);
      }
    }
  }
  c += (blockIdx.y * kSide + row + lane / 4) * n + blockIdx.x * kSide + column + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 8; ++j) {
      const float* pair = &sums[i / 2][j][i % 2 * 2];
      *reinterpret_cast<float2*>(c + 8 * (i * n + j)) = {pair[0], pair[1]};
    }
  }
}
