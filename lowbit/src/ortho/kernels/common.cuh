#pragma once

// What the GEMM kernels share: dequantisation, the output store and the order of blocks.

#include <cstdint>

#include "common/elements.cuh"
#include "ortho/kernels/kernels.h"

namespace lowbit::ortho {

/// Value `k` of a word's eight, as a float. OR-ing the nibble into the mantissa of 2^23 and
/// subtracting avoids the slow integer-to-float conversion.
__device__ inline float dequant(uint32_t word, int k) {
  return __uint_as_float(0x4b000000 | (word >> 4 * nibble_of(k) & 15)) - (0x1p23F + kZeroPoint);
}

template <class T>
__device__ const T* input_row(const Problem& problem, int m) {
  return static_cast<const T*>(problem.x) + m * problem.x_stride;
}

__device__ inline void store_output(const Problem& problem, int m, int n, float base,
                                    float residual) {
  store(problem.y, problem.y_type, m * problem.y_stride + n, fmaf(problem.alpha, residual, base));
}

/// Cuts Y into blocks of BlockM by BlockN. The grid has one dimension, as the others end at 65,535.
template <int BlockM, int BlockN>
struct OutputGrid {
  static unsigned blocks(const Problem& problem) {
    return ceil_div(problem.m, BlockM) * ceil_div(problem.weights.n, BlockN);
  }

  /// A threadblock swizzle: consecutive blocks cover a band of 16 block rows, column by column, so
  /// that blocks which run together share both operands in L2.
  __device__ explicit OutputGrid(const Problem& problem) {
    constexpr unsigned kBand = 16;
    const unsigned per_band = kBand * ceil_div(problem.weights.n, BlockN);
    const unsigned top = blockIdx.x / per_band * kBand;
    const unsigned height = min(kBand, ceil_div(problem.m, BlockM) - top);
    const unsigned within = blockIdx.x % per_band;
    first_m = (top + within % height) * BlockM;
    first_n = within / height * BlockN;
  }

  int first_m;
  int first_n;
};

}  // namespace lowbit::ortho
