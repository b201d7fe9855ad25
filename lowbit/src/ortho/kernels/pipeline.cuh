#pragma once

// The tensor-core kernel's mainloop, which pipelines operands through shared memory. Tiles of both
// operands are 512 bytes, in the order in which lanes read them, so every copy is coalesced and no
// access has a bank conflict.

#include "common/instructions.cuh"
#include "ortho/kernels/common.cuh"

namespace lowbit::ortho {

constexpr int kBlockWarps = 4;

/// A block's warps form a WarpsSide x WarpsSide square, or with WarpsSide = 1 split k among them.
/// Each multiplies WarpTiles tiles of the weights by as many tiles of the input.
template <int WarpsSide, int WarpTiles, int Stages>
struct BlockShape {
  static constexpr int kWarpsSide = WarpsSide;
  static constexpr int kWarpsK = kBlockWarps / (WarpsSide * WarpsSide);
  static constexpr int kWarpTiles = WarpTiles;
  static constexpr int kTiles = WarpsSide * WarpTiles;
  static constexpr int kM = kTiles * kInputTileRows;
  static constexpr int kN = kTiles * kTileRows;
  static constexpr int kStages = kArch >= 80 ? Stages : 2;
  static_assert(kKTileMultiple % kWarpsK == 0 && kM % kGroupRows == 0);

  using Grid = OutputGrid<kM, kN>;

  /// One step along k, by operand: first the weights, then the input.
  using Stage = uint4[2][kTiles][kWarpsK][kWarpSize];
};

/// The addresses that one thread copies from and to, for each step along k.
template <class Shape>
class TileLoader {
 public:
  using Stage = typename Shape::Stage;
  static constexpr int kPerOperand = Shape::kTiles * Shape::kWarpsK / kBlockWarps;
  static constexpr int kCopies = 2 * kPerOperand;

  __device__ TileLoader(const Problem& problem, const PreparedInput& input,
                        const typename Shape::Grid& grid) {
    const DeviceWeights& weights = problem.weights;
    const int64_t pitch = weights.k_tiles * kWarpSize;
#pragma unroll
    for (int i = 0; i < kPerOperand; ++i) {
      const int index = i * kBlockWarps * kWarpSize + threadIdx.x;
      const int tile = index / kStep;
      // Tiles past the edge repeat the last one. Their sums are never stored.
      const int n = min(grid.first_n + tile * kTileRows, weights.n - 1);
      const int m = min(grid.first_m + tile * kInputTileRows, problem.m - 1);
      sources_[i] = weights.tiles + n / kTileRows * pitch + index % kStep;
      sources_[kPerOperand + i] = input.tiles + m / kInputTileRows * pitch + index % kStep;
    }
  }

  __device__ const uint4* source(int copy, int step) const { return sources_[copy] + step * kStep; }

  __device__ static uint4* target(int copy, Stage& stage) {
    return reinterpret_cast<uint4*>(&stage) + copy * kBlockWarps * kWarpSize + threadIdx.x;
  }

 private:
  static constexpr int kStep = Shape::kWarpsK * kWarpSize;
  const uint4* sources_[kCopies];
};

/// sm_80: cp.async keeps all stages but one in flight.
template <class Shape, class Consume>
__device__ void mainloop_multistage(const TileLoader<Shape>& loader, typename Shape::Stage* stages,
                                    int steps, Consume consume) {
  constexpr int kStages = Shape::kStages;
  // Past the last step, empty groups are still committed, so that wait_group's count stays right.
  const auto start = [&](int step, int stage) {
    if (step < steps) {
#pragma unroll
      for (int i = 0; i < TileLoader<Shape>::kCopies; ++i) {
        copy_async(loader.target(i, stages[stage]), loader.source(i, step));
      }
    }
    commit_copies();
  };
#pragma unroll
  for (int step = 0; step < kStages - 1; ++step) start(step, step);

  int read_stage = 0;
  int write_stage = kStages - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    wait_for_copies<kStages - 2>();
    __syncthreads();
    start(step + kStages - 1, write_stage);
    consume(stages[read_stage]);
    write_stage = read_stage;
    read_stage = read_stage + 1 == kStages ? 0 : read_stage + 1;
  }
}

/// sm_75: the next step is loaded into registers while this one is multiplied.
template <class Shape, class Consume>
__device__ void mainloop_double_buffered(const TileLoader<Shape>& loader,
                                         typename Shape::Stage* stages, int steps,
                                         Consume consume) {
  constexpr int kCopies = TileLoader<Shape>::kCopies;
  uint4 next[kCopies];
  const auto fetch = [&](int step) {
#pragma unroll
    for (int i = 0; i < kCopies; ++i) next[i] = __ldg(loader.source(i, step));
  };
  fetch(0);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
#pragma unroll
    for (int i = 0; i < kCopies; ++i) *loader.target(i, stages[step % 2]) = next[i];
    __syncthreads();
    if (step + 1 < steps) fetch(step + 1);
    consume(stages[step % 2]);
  }
}

}  // namespace lowbit::ortho
