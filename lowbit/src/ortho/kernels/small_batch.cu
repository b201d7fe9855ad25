// The kernel for up to 8 input rows, which is bound by reading the weights. A block takes 16 weight
// rows and its warps split k, so each weight is loaded once, straight into a register.

#include <cstring>
#include <type_traits>

#include "common/instructions.cuh"
#include "lowbit/ortho.h"
#include "ortho/kernels/common.cuh"

namespace lowbit::ortho {
namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;

/// A 16 x 8 result as mma holds it: element i of lane 4g + t is weight row g + 8 * (i / 2) and
/// input row 2t + i % 2.
using Fragment = float[4];

/// FP16 and BF16 hold every q exactly, so tensor cores can multiply the input as it is.
template <class T, bool Aligned>
struct MmaAccumulator {
  static constexpr int kLoadsInFlight = Aligned ? 4 : 1;
  static constexpr bool kHalf = std::is_same_v<T, __half>;

  /// Dequantises values 2 * pair and 2 * pair + 1 to a half2 or a bfloat162. The nibbles are OR-ed
  /// into the mantissa of 1024 (FP16) or 128 (BF16), and then that number plus the zero point is
  /// subtracted.
  __device__ static uint32_t dequant_pair(uint32_t word, int pair) {
    uint32_t bits = (word >> 4 * pair & 0x000f000f) | (kHalf ? 0x64006400 : 0x43004300);
    if constexpr (kHalf) {
      asm("sub.f16x2 %0, %0, %1;" : "+r"(bits) : "r"(0x64086408));
    } else {
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(bits) : "r"(0x3f803f80), "r"(0xc308c308));
    }
    return bits;
  }

  __device__ void add(const Problem& problem, uint32_t upper, uint32_t lower, int k) {
    const int m = threadIdx.x % kWarpSize / 4;
    const int length = m < problem.m ? problem.weights.k : 0;
    const Pack<T, 8> x = load_eight<Aligned>(input_row<T>(problem, m), k, length);
    uint32_t b[4];
    memcpy(b, &x, sizeof b);
#pragma unroll
    for (int pair = 0; pair < 4; pair += 2) {
      const uint32_t a[4] = {dequant_pair(upper, pair), dequant_pair(lower, pair),
                             dequant_pair(upper, pair + 1), dequant_pair(lower, pair + 1)};
      if constexpr (kHalf) {
        mma_f16(sums, a, b[pair], b[pair + 1]);
      } else {
        mma_bf16(sums, a, b[pair], b[pair + 1]);
      }
    }
  }

  __device__ void finish(Fragment& result) const { memcpy(result, sums, sizeof sums); }

  Fragment sums = {};
};

/// For FP32, and for cards whose tensor cores lack the type.
template <class T, bool Aligned>
struct FmaAccumulator {
  static constexpr int kLoadsInFlight = Aligned ? 2 : 1;

  __device__ void add(const Problem& problem, uint32_t upper, uint32_t lower, int k) {
    float q[2][8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      q[0][i] = dequant(upper, i);
      q[1][i] = dequant(lower, i);
    }
#pragma unroll
    for (int m = 0; m < kSmallBatchRows; ++m) {
      if (m >= problem.m) break;
      const Pack<T, 8> x = load_eight<Aligned>(input_row<T>(problem, m), k, problem.weights.k);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        sums[m][0] = fmaf(widen(x.at[i]), q[0][i], sums[m][0]);
        sums[m][1] = fmaf(widen(x.at[i]), q[1][i], sums[m][1]);
      }
    }
  }

  __device__ void finish(Fragment& result) const {
#pragma unroll
    for (int m = 0; m < kSmallBatchRows; ++m) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        float sum = sums[m][half];
        sum += __shfl_xor_sync(kAllLanes, sum, 1);
        sum += __shfl_xor_sync(kAllLanes, sum, 2);
        if (m / 2 == threadIdx.x % 4) result[2 * half + m % 2] = sum;
      }
    }
  }

  float sums[kSmallBatchRows][2] = {};
};

template <class T>
constexpr bool kHasMma =
    (std::is_same_v<T, __half> && kArch >= 75) || (std::is_same_v<T, __nv_bfloat16> && kArch >= 80);

/// Sums the residual, with half a warp for each weight row. `result` is laid out like a Fragment.
template <class T>
__device__ void sum_residual(const Problem& problem, float (&result)[4][kWarpSize]) {
  constexpr int kThreadsPerRow = kThreads / kTileRows;
  const DeviceWeights& weights = problem.weights;
  const int row = threadIdx.x / kThreadsPerRow;
  const int thread_in_row = threadIdx.x % kThreadsPerRow;
  const int n = blockIdx.x * kTileRows + row;

  float sums[kSmallBatchRows] = {};
  if (n < weights.n) {
    const uint32_t end = weights.row_offsets[n + 1];
#pragma unroll 1
    for (uint32_t j = weights.row_offsets[n] + thread_in_row; j < end; j += kThreadsPerRow) {
      const Entry entry = weights.entries[j];
#pragma unroll
      for (int m = 0; m < kSmallBatchRows; ++m) {
        const T x = m < problem.m ? input_row<T>(problem, m)[entry.column] : T{};
        sums[m] = fmaf(entry.value, widen(x), sums[m]);
      }
    }
  }
#pragma unroll
  for (int m = 0; m < kSmallBatchRows; ++m) {
    if (m >= problem.m) break;
#pragma unroll
    for (int distance = kThreadsPerRow / 2; distance > 0; distance /= 2) {
      sums[m] += __shfl_xor_sync(kAllLanes, sums[m], distance);
    }
    if (thread_in_row == 0) result[row / 8 * 2 + m % 2][row % 8 * 4 + m / 2] = sums[m];
  }
}

template <class T, bool Aligned>
__global__ __launch_bounds__(kThreads, Aligned ? 3 : 2) void small_batch(const Problem problem) {
  using Accumulator =
      std::conditional_t<kHasMma<T>, MmaAccumulator<T, Aligned>, FmaAccumulator<T, Aligned>>;
  constexpr int kPrefetch = Accumulator::kLoadsInFlight;
  __shared__ float base[kWarps][4][kWarpSize];
  __shared__ float residual[4][kWarpSize];

  const DeviceWeights& weights = problem.weights;
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const int count = ceil_div(weights.k, kTileK);
  const uint4* tiles = weights.tiles + int64_t{blockIdx.x} * weights.k_tiles * kWarpSize + lane;
  // A streaming load is the first to be evicted, which keeps the input in the cache.
  const auto fetch = [&](int tile) {
    return tile < count ? __ldcs(tiles + tile * kWarpSize)
                        : make_uint4(kZeroWord, kZeroWord, kZeroWord, kZeroWord);
  };

  uint4 prefetched[kPrefetch];
#pragma unroll
  for (int i = 0; i < kPrefetch; ++i) prefetched[i] = fetch(warp + i * kWarps);

  // Done here so that the latency of its dependent loads overlaps that of the first weights.
  if (problem.alpha != 0) sum_residual<T>(problem, residual);

  Accumulator sums;
#pragma unroll 1
  for (int first = warp; first < count; first += kPrefetch * kWarps) {
#pragma unroll
    for (int i = 0; i < kPrefetch; ++i) {
      const int tile = first + i * kWarps;
      const uint4 words = prefetched[i];
      prefetched[i] = fetch(tile + kPrefetch * kWarps);
      const int k = tile * kTileK + lane % 4 * 8;
      sums.add(problem, words.x, words.y, k);
      sums.add(problem, words.z, words.w, k + kTileK / 2);
    }
  }

  Fragment fragment = {};
  sums.finish(fragment);
#pragma unroll
  for (int i = 0; i < 4; ++i) base[warp][i][lane] = fragment[i];
  __syncthreads();

  // Warp i adds up element i of the fragments.
  const int n = blockIdx.x * kTileRows + lane / 4 + warp / 2 * 8;
  const int m = lane % 4 * 2 + warp % 2;
  if (warp >= 4 || n >= weights.n || m >= problem.m) return;
  float sum = 0;
#pragma unroll
  for (const auto& part : base) sum += part[warp][lane];
  store_output(problem, m, n, sum * weights.scales[n],
               problem.alpha != 0 ? residual[warp][lane] : 0);
}

auto kernel_for(DataType type, bool aligned) {
  return with_type(type, [&](auto zero) {
    return aligned ? small_batch<decltype(zero), true> : small_batch<decltype(zero), false>;
  });
}

}  // namespace

void load_small_batch(const Card& card) {
  for (const DataType type : kDataTypes) {
    card.load(kernel_for(type, false));
    card.load(kernel_for(type, true));
  }
}

void run_small_batch(const Problem& problem, cudaStream_t stream) {
  launch(kernel_for(problem.x_type, problem.x_aligned), ceil_div(problem.weights.n, kTileRows),
         kThreads, stream, problem);
}

}  // namespace lowbit::ortho
