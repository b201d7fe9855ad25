// Fills the workspace for the tensor-core kernel. The first blocks round one row each to INT8, and
// the rest transpose the input for the residual.

#include "common/instructions.cuh"
#include "ortho/kernels/common.cuh"

namespace lowbit::ortho {
namespace {

constexpr int kThreads = 256;
constexpr int kMaxLevel = 127;

/// Every thread gets the result.
template <class Combine>
__device__ uint32_t reduce_block(uint32_t value, Combine combine) {
  constexpr int kWarps = kThreads / kWarpSize;
  __shared__ uint32_t parts[kWarps];
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  if (threadIdx.x % kWarpSize == 0) parts[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = parts[0];
#pragma unroll
  for (int warp = 1; warp < kWarps; ++warp) value = combine(value, parts[warp]);
  return value;
}

template <class T>
__device__ float largest_magnitude(const T* row, int length, bool aligned) {
  float largest = 0;
  for (int k = threadIdx.x * 8; k < length; k += kThreads * 8) {
    const Pack<T, 8> x = load_eight(row, k, length, aligned);
#pragma unroll
    for (const T value : x.at) largest = fmaxf(largest, fabsf(widen(value)));
  }
  // Non-negative floats compare as their bit patterns do.
  return __uint_as_float(
      reduce_block(__float_as_uint(largest), [](uint32_t a, uint32_t b) { return max(a, b); }));
}

template <class T>
__device__ void quantise_row(const Problem& problem, const PreparedInput& input, int m) {
  const int k_tiles = problem.weights.k_tiles;
  const int length = m < problem.m ? problem.weights.k : 0;
  const T* row = input_row<T>(problem, m);
  float scale = problem.input_scale;
  if (scale == 0) scale = largest_magnitude(row, length, problem.x_aligned) / kMaxLevel;
  const float divisor = scale == 0 ? 1 : scale;

  uint4* tiles =
      input.tiles + int64_t{m / kInputTileRows} * k_tiles * kWarpSize + m % kInputTileRows;
  uint32_t sum = 0;
  bool finite = true;
  for (int k = threadIdx.x * 8; k < k_tiles * kTileK; k += kThreads * 8) {
    const Pack<T, 8> x = load_eight(row, k, length, problem.x_aligned);
    uint32_t words[2] = {};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float value = widen(x.at[i]);
      finite &= isfinite(value);
      const int level = max(-kMaxLevel, min(__float2int_rn(value / divisor), kMaxLevel));
      sum += level;
      words[nibble_of(i) % 2] |= (level & 0xffU) << nibble_of(i) / 2 * 8;
    }
#pragma unroll
    for (int high = 0; high < 2; ++high) {
      uint4* matrix_row = tiles + (k / 32 * 2 + high) * kInputTileRows;
      reinterpret_cast<uint32_t*>(matrix_row)[k / 8 % 4] = words[high];
    }
  }

  sum = reduce_block(sum, [](uint32_t a, uint32_t b) { return a + b; });
  // INT8 cannot carry an infinity or a NaN, so the scale does.
  if (__syncthreads_or(!finite)) scale = __uint_as_float(0x7fffffff);
  if (threadIdx.x == 0) input.rows[m] = {scale, sum * kZeroPoint};
}

template <class T>
__device__ void transpose(const Problem& problem, const PreparedInput& input, int part) {
  const int length = problem.weights.k;
  const int group = part / ceil_div(length, kThreads);
  const int k = part % ceil_div(length, kThreads) * kThreads + threadIdx.x;
  if (k >= length) return;
  Pack<T, kGroupRows> column{};
#pragma unroll
  for (int slot = 0; slot < kGroupRows; ++slot) {
    const int m = group * kGroupRows + row_of_slot(slot);
    if (m < problem.m) column.at[slot] = input_row<T>(problem, m)[k];
  }
  static_cast<Pack<T, kGroupRows>*>(input.columns)[int64_t{group} * length + k] = column;
}

template <class T>
__global__ __launch_bounds__(kThreads) void prepare(const Problem problem,
                                                    const PreparedInput input) {
  const unsigned rows = round_up(problem.m, kGroupRows);
  if (blockIdx.x < rows) {
    quantise_row<T>(problem, input, blockIdx.x);
  } else {
    transpose<T>(problem, input, blockIdx.x - rows);
  }
}

auto kernel_for(DataType type) {
  return with_type(type, [](auto zero) { return prepare<decltype(zero)>; });
}

}  // namespace

void load_prepare(const Card& card) {
  for (const DataType type : kDataTypes) card.load(kernel_for(type));
}

void run_prepare(const Problem& problem, const PreparedInput& input, cudaStream_t stream) {
  const unsigned transposers = problem.alpha != 0 ? ceil_div(problem.weights.k, kThreads) : 0;
  launch(kernel_for(problem.x_type), ceil_div(problem.m, kGroupRows) * (kGroupRows + transposers),
         kThreads, stream, problem, input);
}

}  // namespace lowbit::ortho
