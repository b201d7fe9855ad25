// The SIMT kernel, for any batch on any card. Both operands are widened to FP32 in shared memory.
// Each thread accumulates 4 x 4 outputs, and prefetches its share of the next step into registers.

#include "ortho/kernels/common.cuh"

namespace lowbit::ortho {
namespace {

constexpr int kSide = 16;
constexpr int kThreads = kSide * kSide;
constexpr int kThreadTile = 4;
constexpr int kBlock = kSide * kThreadTile;
using Grid = OutputGrid<kBlock, kBlock>;

/// The padding puts the same k of eight neighbouring rows into different banks.
using SharedTile = float4[kBlock][kTileK / 4 + 1];

/// A thread's share of one step: eight values of k, in two rows of each operand.
template <class T>
class Loader {
 public:
  __device__ Loader(const Problem& problem, const Grid& grid) : problem_(problem) {
    const DeviceWeights& weights = problem.weights;
    const int lane = threadIdx.x % kWarpSize;
    const int tile = threadIdx.x / kWarpSize % 4;
    const int half = threadIdx.x / (4 * kWarpSize);
    row_ = tile * kTileRows + lane / 4;
    k_ = half * kTileK / 2 + lane % 4 * 8;
    m_ = grid.first_m + row_;
    // Rows past the edge repeat the last ones. Their sums are never stored.
    const int64_t tile_row = min(grid.first_n / kTileRows + tile, (weights.n - 1) / kTileRows);
    source_ =
        reinterpret_cast<const uint2*>(weights.tiles + tile_row * weights.k_tiles * kWarpSize) +
        2 * lane + half;
  }

  __device__ void fetch(int step) {
    words_ = source_[step * 2 * kWarpSize];
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      x_[h] = load_eight(input_row<T>(problem_, min(m_ + 8 * h, problem_.m - 1)),
                         step * kTileK + k_, problem_.weights.k, problem_.x_aligned);
    }
  }

  __device__ void put(SharedTile& x, SharedTile& q) const {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const uint32_t word = h == 0 ? words_.x : words_.y;
      const T* at = x_[h].at;
#pragma unroll
      for (int i = 0; i < 8; i += 4) {
        x[row_ + 8 * h][(k_ + i) / 4] = {widen(at[i]), widen(at[i + 1]), widen(at[i + 2]),
                                         widen(at[i + 3])};
        q[row_ + 8 * h][(k_ + i) / 4] = {dequant(word, i), dequant(word, i + 1),
                                         dequant(word, i + 2), dequant(word, i + 3)};
      }
    }
  }

 private:
  const Problem& problem_;
  const uint2* source_;
  int row_, k_, m_;
  uint2 words_;
  Pack<T, 8> x_[2];
};

/// Adds the residual to a thread's outputs in column n, and stores them.
template <class T>
__device__ void epilogue(const Problem& problem, int first_m, int n,
                         const float (&sums)[kThreadTile]) {
  const DeviceWeights& weights = problem.weights;
  float residual[kThreadTile] = {};
  if (problem.alpha != 0) {
    const uint32_t end = weights.row_offsets[n + 1];
#pragma unroll 2
    for (uint32_t j = weights.row_offsets[n]; j < end; ++j) {
      const Entry entry = weights.entries[j];
#pragma unroll
      for (int i = 0; i < kThreadTile; ++i) {
        const T* row = input_row<T>(problem, min(first_m + i * kSide, problem.m - 1));
        residual[i] = fmaf(entry.value, widen(row[entry.column]), residual[i]);
      }
    }
  }
  const float scale = weights.scales[n];
#pragma unroll
  for (int i = 0; i < kThreadTile; ++i) {
    const int m = first_m + i * kSide;
    if (m < problem.m) store_output(problem, m, n, sums[i] * scale, residual[i]);
  }
}

template <class T>
__global__ __launch_bounds__(kThreads, 2) void cuda_core(const Problem problem) {
  __shared__ SharedTile x;
  __shared__ SharedTile q;
  const Grid grid(problem);
  const int column = threadIdx.x % kSide;
  const int row = threadIdx.x / kSide;
  const int steps = ceil_div(problem.weights.k, kTileK);

  float sums[kThreadTile][kThreadTile] = {};
  Loader<T> loader(problem, grid);
  loader.fetch(0);
  for (int step = 0; step < steps; ++step) {
    loader.put(x, q);
    __syncthreads();
    if (step + 1 < steps) loader.fetch(step + 1);
#pragma unroll 2
    for (int k = 0; k < kTileK / 4; ++k) {
#pragma unroll
      for (int j = 0; j < kThreadTile; ++j) {
        const float4 b = q[column + j * kSide][k];
#pragma unroll
        for (int i = 0; i < kThreadTile; ++i) {
          const float4 a = x[row + i * kSide][k];
          sums[j][i] = fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sums[j][i]))));
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int j = 0; j < kThreadTile; ++j) {
    const int n = grid.first_n + column + j * kSide;
    if (n < problem.weights.n) epilogue<T>(problem, grid.first_m + row, n, sums[j]);
  }
}

auto kernel_for(DataType type) {
  return with_type(type, [](auto zero) { return cuda_core<decltype(zero)>; });
}

}  // namespace

void load_cuda_core(const Card& card) {
  for (const DataType type : kDataTypes) card.load(kernel_for(type));
}

void run_cuda_core(const Problem& problem, cudaStream_t stream) {
  launch(kernel_for(problem.x_type), Grid::blocks(problem), kThreads, stream, problem);
}

}  // namespace lowbit::ortho
