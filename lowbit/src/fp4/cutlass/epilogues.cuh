#pragma once

// Epilogues that store alpha times the accumulators straight from registers. They choose the type
// of D at run time, by one uniform branch, so that one kernel serves all three.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// clang-format off: CuTe's other headers need this one first.
#include <cute/tensor.hpp>
// clang-format on
#include <cutlass/arch/barrier.h>
#include <cute/atom/copy_traits_sm100.hpp>
#include <cutlass/epilogue/collective/detail.hpp>

#include "fp4/problem.h"

namespace lowbit::fp4_gemm::cutlass_kernels {

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T low, high;
};

__device__ inline void narrow(float2 value, Pair<float>& pair) { pair = {value.x, value.y}; }

__device__ inline void narrow(float2 value, Pair<__half>& pair) {
  const __half2 both = __float22half2_rn(value);
  pair = {both.x, both.y};
}

__device__ inline void narrow(float2 value, Pair<__nv_bfloat16>& pair) {
  const __nv_bfloat162 both = __float22bfloat162_rn(value);
  pair = {both.x, both.y};
}

/// The interface that CUTLASS requires of a collective epilogue, and the store to D.
class DirectEpilogue {
 public:
  using ElementC = void;
  using ElementD = void;
  using StrideC = cute::Stride<int64_t, cute::_1, int64_t>;
  using StrideD = StrideC;
  struct SharedStorage {};

  struct Arguments {
    void* d;
    const float* alpha;
    DataType type;
  };
  using Params = Arguments;

  template <class ProblemShape>
  static Params to_underlying_arguments(const ProblemShape&, const Arguments& arguments, void*) {
    return arguments;
  }

  template <class ProblemShape>
  static size_t get_workspace_size(const ProblemShape&, const Arguments&) {
    return 0;
  }

  __host__ __device__ explicit DirectEpilogue(const Params& params, SharedStorage = {})
      : params_(params) {}

 protected:
  /// Stores `values`, whose rows and columns within the tile at `tile_coord` are in `coords`. The
  /// values come in runs of `Run` adjacent columns of one row.
  template <int Run, class ProblemShape, class TileShape, class TileCoord, class Values,
            class Coords>
  __device__ void write(ProblemShape problem_shape, TileShape tile_shape, TileCoord tile_coord,
                        const Values& values, const Coords& coords) const {
    const int top = cute::get<0>(tile_coord) * cute::size<0>(tile_shape);
    const int left = cute::get<1>(tile_coord) * cute::size<1>(tile_shape);
    const int m = cute::get<0>(problem_shape);
    const int n = cute::get<1>(problem_shape);
    const int64_t corner = (int64_t{cute::get<3>(tile_coord)} * m + top) * n + left;
    const float alpha = __ldg(params_.alpha);

    const auto write_as = [&](auto* d) {
      using T = std::remove_pointer_t<decltype(d)>;
      constexpr int kCount = cute::min(Run, int{16 / sizeof(T)});
      struct alignas(kCount * sizeof(T)) Vector {
        Pair<T> pairs[kCount / 2];
      };
#pragma unroll
      for (int i = 0; i < cute::size(values); i += kCount) {
        const int row = cute::get<0>(coords(i));
        const int column = cute::get<1>(coords(i));
        Vector vector;
#pragma unroll
        for (int j = 0; j < kCount; j += 2) {
          narrow({alpha * values(i + j), alpha * values(i + j + 1)}, vector.pairs[j / 2]);
        }
        // A row of D is a multiple of 16 bytes, so a vector lies wholly inside or outside.
        if (row < m - top && column < n - left) {
          *reinterpret_cast<Vector*>(d + corner + int64_t{row} * n + column) = vector;
        }
      }
    };
    if (params_.type == DataType::Float32) {
      write_as(static_cast<float*>(params_.d));
    } else if (params_.type == DataType::Float16) {
      write_as(static_cast<__half*>(params_.d));
    } else {
      write_as(static_cast<__nv_bfloat16*>(params_.d));
    }
  }

 private:
  Params params_;
};

/// SM120 accumulates in registers, where `mma` gives each thread pairs of adjacent columns.
class RegisterEpilogue : public DirectEpilogue {
 public:
  using DirectEpilogue::DirectEpilogue;

  template <class ProblemShape, class TileShape, class TileCoord, class Values, class Mma,
            class Residue>
  __device__ void operator()(ProblemShape problem_shape, TileShape tile_shape, TileCoord tile_coord,
                             const Values& accumulators, Mma mma, Residue, int thread,
                             char*) const {
    const auto identity = cute::make_identity_tensor(cute::take<0, 2>(tile_shape));
    write<2>(problem_shape, tile_shape, tile_coord, accumulators,
             mma.get_thread_slice(thread).partition_C(identity));
  }
};

/// SM100 accumulates in tensor memory. Each thread loads one row, one subtile at a time.
class TensorMemoryEpilogue : public DirectEpilogue {
  static constexpr int kSubtileN = 64;

 public:
  static constexpr int ThreadCount = 128;             // NOLINT(readability-identifier-naming)
  static constexpr uint32_t TmaTransactionBytes = 0;  // NOLINT(readability-identifier-naming)
  using EpilogueTile = cute::Shape<cute::Int<ThreadCount>, cute::Int<kSubtileN>>;
  using CopyOpT2R = cute::SM100_TMEM_LOAD_32dp32b64x;
  using DirectEpilogue::DirectEpilogue;

  /// Two accumulators of 256 columns would leave no tensor memory for the scale factors, so CUTLASS
  /// overlaps them by one subtile. That subtile is read first, and the MMA of the next tile may
  /// begin as soon as it has been.
  template <bool Overlapping, class Pipeline, class State, class ProblemShape, class TileShape,
            class TileCoord, class Values>
  __device__ auto operator()(Pipeline pipeline, State state, ProblemShape problem_shape,
                             TileShape tile_shape, TileCoord tile_coord, const Values& accumulators,
                             SharedStorage&) const {
    using cute::_;
    using cute::_0;
    static_assert(cute::size<0>(TileShape{}) == ThreadCount);
    constexpr int kSubtiles = cute::size<1>(TileShape{}) / kSubtileN;
    const auto subtiles_of = [](auto tensor) {
      return cute::flat_divide(tensor, EpilogueTile{})(_, _, _0{}, _);
    };
    const auto subtiles = subtiles_of(accumulators(cute::make_coord(_, _), _0{}, _0{}));
    const auto load = cute::make_tmem_copy(CopyOpT2R{}, subtiles(_, _, _0{}));
    const auto thread_load = load.get_slice(threadIdx.x % ThreadCount);
    const auto sources = thread_load.partition_S(subtiles);
    const auto coords = thread_load.partition_D(
        subtiles_of(cute::make_identity_tensor(cute::take<0, 2>(tile_shape))));
    auto values = cute::make_tensor<float>(cute::shape(coords(_, _, _, _0{})));

    const bool backwards = Overlapping && state.phase() == 0;
#pragma unroll 1
    for (int step = 0; step < kSubtiles; ++step) {
      const int subtile = backwards ? kSubtiles - 1 - step : step;
      cute::copy(load, sources(_, _, _, subtile), values);
      cutlass::arch::fence_view_async_tmem_load();
      if (step == (Overlapping ? 0 : kSubtiles - 1)) pipeline.consumer_release(state);
      write<kSubtileN>(problem_shape, tile_shape, tile_coord, values, coords(_, _, _, subtile));
    }
    ++state;
    return cute::make_tuple(state);
  }
};

}  // namespace lowbit::fp4_gemm::cutlass_kernels
