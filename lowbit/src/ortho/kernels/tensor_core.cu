// The W4A8 GEMM on INT8 tensor cores, with the residual added in the epilogue. The weights are
// mma's A operand (m16) and the input its B operand (n8), so a short batch is padded only to a
// multiple of 8.

#include "ortho/kernels/pipeline.cuh"

namespace lowbit::ortho {
namespace {

constexpr int kThreads = kBlockWarps * kWarpSize;

using SmallTile = BlockShape<1, 2, 5>;   // 16 x 32 outputs
using MediumTile = BlockShape<1, 4, 3>;  // 32 x 64
using LargeTile = BlockShape<2, 4, 4>;   // 64 x 128

/// The epilogue stages accumulators through shared memory, in patches of 16 input rows (one group)
/// by 8 weight rows. Lane 4g + t holds slots 4t to 4t + 3 of weight row g; see row_of_slot.
constexpr int kPatchColumns = 8;

template <class Shape>
union SharedStorage {
  typename Shape::Stage stages[Shape::kStages];
  uint4 patches[Shape::kWarpsK][Shape::kM / kGroupRows][Shape::kN / kPatchColumns][kWarpSize];
};

template <class Shape>
class WarpMma {
 public:
  __device__ void add(const typename Shape::Stage& stage) {
    uint32_t b[kTiles][4];
#pragma unroll
    for (int m = 0; m < kTiles; ++m) load_matrices(b[m], &stage[1][first_m_ + m][k_slice_][lane_]);
#pragma unroll
    for (int n = 0; n < kTiles; ++n) {
      const uint4 words = stage[0][first_n_ + n][k_slice_][lane_];
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        constexpr uint32_t kLow = 0x0f0f0f0f;
        const uint32_t upper = j == 0 ? words.x : words.z;
        const uint32_t lower = j == 0 ? words.y : words.w;
        const uint32_t a[4] = {upper & kLow, lower & kLow, upper >> 4 & kLow, lower >> 4 & kLow};
#pragma unroll
        for (int m = 0; m < kTiles; ++m) mma_int8(sums_[n][m], a, b[m][2 * j], b[m][2 * j + 1]);
      }
    }
  }

  __device__ void put(SharedStorage<Shape>& shared) const {
#pragma unroll
    for (int n = 0; n < 2 * kTiles; ++n) {
#pragma unroll
      for (int m = 0; m < kTiles; m += 2) {
        const uint32_t* first = &sums_[n / 2][m][n % 2 * 2];
        const uint32_t* second = &sums_[n / 2][m + 1][n % 2 * 2];
        shared.patches[k_slice_][(first_m_ + m) / 2][2 * first_n_ + n][lane_] = {
            first[0], first[1], second[0], second[1]};
      }
    }
  }

 private:
  static constexpr int kTiles = Shape::kWarpTiles;
  static constexpr int kSide = Shape::kWarpsSide;

  const int lane_ = threadIdx.x % kWarpSize;
  const int first_n_ = threadIdx.x / kWarpSize % kSide * kTiles;
  const int first_m_ = threadIdx.x / (kWarpSize * kSide) % kSide * kTiles;
  const int k_slice_ = threadIdx.x / (kWarpSize * kSide * kSide);
  uint32_t sums_[kTiles][kTiles][4] = {};
};

/// Prefetches the block's residual entries to L2, for use after the mainloop.
[[maybe_unused]] __device__ void prefetch_residual(const DeviceWeights& weights, int first_n,
                                                   int rows) {
  constexpr int kPerLine = 128 / sizeof(Entry);
  const uint32_t end = weights.row_offsets[min(first_n + rows, weights.n)];
  const uint32_t j = weights.row_offsets[first_n] + threadIdx.x * kPerLine;
  if (j < end) prefetch_to_l2(weights.entries + j);
}

/// Row n of the residual times this lane's four slots of a group.
template <class T>
__device__ void sum_residual(const DeviceWeights& weights, const PreparedInput& input, int group,
                             int n, float (&sums)[4]) {
  constexpr int kInFlight = 8;
  const auto* columns = static_cast<const Pack<T, 4>*>(input.columns) +
                        int64_t{group} * weights.k * 4 + threadIdx.x % 4;
  const uint32_t end = weights.row_offsets[n + 1];
#pragma unroll 1
  for (uint32_t j = weights.row_offsets[n]; j < end; j += kInFlight) {
    // Loads past the end repeat the last entry, so that none of them waits behind a branch.
    Entry entries[kInFlight];
    Pack<T, 4> x[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) entries[i] = weights.entries[min(j + i, end - 1)];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) x[i] = columns[entries[i].column * 4];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
#pragma unroll
      for (int slot = 0; slot < 4; ++slot) {
        const float value = j + i < end ? entries[i].value : 0;
        sums[slot] = fmaf(value, widen(x[i].at[slot]), sums[slot]);
      }
    }
  }
}

/// Scales a lane's share of a patch, adds the residual and stores it.
[[maybe_unused]] __device__ void epilogue(const Problem& problem, const PreparedInput& input,
                                          int group, int n, const uint32_t (&sums)[4]) {
  const DeviceWeights& weights = problem.weights;
  float residual[4] = {};
  if (problem.alpha != 0) {
    switch (problem.x_type) {
      case DataType::Float32: sum_residual<float>(weights, input, group, n, residual); break;
      case DataType::Float16: sum_residual<__half>(weights, input, group, n, residual); break;
      case DataType::BFloat16: sum_residual<__nv_bfloat16>(weights, input, group, n, residual);
    }
  }
  const float scale = weights.scales[n];
#pragma unroll
  for (int slot = 0; slot < 4; ++slot) {
    const int m = group * kGroupRows + row_of_slot(threadIdx.x % 4 * 4 + slot);
    if (m >= problem.m) break;
    const RowScale row = input.rows[m];
    // The sum with the zero point may have wrapped around. The true sum fits, so the difference is
    // exact.
    const auto sum = static_cast<float>(static_cast<int32_t>(sums[slot] - row.bias));
    store_output(problem, m, n, sum * row.scale * scale, residual[slot]);
  }
}

template <class Shape>
__device__ void multiply_block(const Problem& problem, const PreparedInput& input) {
  __shared__ SharedStorage<Shape> shared;
  const typename Shape::Grid grid(problem);
  const TileLoader<Shape> loader(problem, input, grid);
  const int steps = ceil_div(problem.weights.k, kTileK * Shape::kWarpsK);
  if (problem.alpha != 0) prefetch_residual(problem.weights, grid.first_n, Shape::kN);

  WarpMma<Shape> sums;
  const auto consume = [&](const typename Shape::Stage& stage) { sums.add(stage); };
  if constexpr (kArch >= 80) {
    mainloop_multistage(loader, shared.stages, steps, consume);
  } else {
    mainloop_double_buffered(loader, shared.stages, steps, consume);
  }
  __syncthreads();
  sums.put(shared);
  __syncthreads();

  constexpr int kAcross = Shape::kN / kPatchColumns;
  const int lane = threadIdx.x % kWarpSize;
#pragma unroll 1
  for (int patch = threadIdx.x / kWarpSize; patch < Shape::kM / kGroupRows * kAcross;
       patch += kBlockWarps) {
    uint32_t total[4] = {};
#pragma unroll
    for (const auto& part : shared.patches) {
      const uint4 share = part[patch / kAcross][patch % kAcross][lane];
      total[0] += share.x;
      total[1] += share.y;
      total[2] += share.z;
      total[3] += share.w;
    }
    const int group = grid.first_m / kGroupRows + patch / kAcross;
    const int n = grid.first_n + patch % kAcross * kPatchColumns + lane / 4;
    if (group * kGroupRows < problem.m && n < problem.weights.n) {
      epilogue(problem, input, group, n, total);
    }
  }
}

template <class Shape>
__global__ __launch_bounds__(kThreads, 2) void tensor_core(const Problem problem,
                                                           const PreparedInput input) {
  if constexpr (kArch >= kFirstTensorCoreArch) {
    multiply_block<Shape>(problem, input);
  } else {
    __trap();  // Layer::choose refuses it.
  }
}

/// A larger block tile reads less memory, but pays only if it is over half full and leaves no SM
/// idle.
template <class Shape>
bool is_worthwhile(const Problem& problem, const Card& card) {
  return problem.m > Shape::kM / 2 &&
         Shape::Grid::blocks(problem) >= static_cast<unsigned>(card.multiprocessors);
}

}  // namespace

int load_tensor_core(const Card& card) {
  card.load(tensor_core<SmallTile>);
  card.load(tensor_core<MediumTile>);
  return card.load(tensor_core<LargeTile>);
}

void run_tensor_core(const Problem& problem, const PreparedInput& input, const Card& card,
                     cudaStream_t stream) {
  const auto run = [&](auto shape) {
    using Shape = decltype(shape);
    launch(tensor_core<Shape>, Shape::Grid::blocks(problem), kThreads, stream, problem, input);
  };
  if (is_worthwhile<LargeTile>(problem, card)) {
    run(LargeTile{});
  } else if (is_worthwhile<MediumTile>(problem, card)) {
    run(MediumTile{});
  } else {
    run(SmallTile{});
  }
}

}  // namespace lowbit::ortho
