#pragma once

// The layout of a layer in device memory. It is never stored or shown to users, so it may change.
//
// The INT4 base is repacked into mma fragment order, in tiles of 16 (n) x 64 (k). The tiles of one
// 16-row band are contiguous. A warp reads a tile with one 16-byte load per lane, and each lane
// gets its own fragments: for j and h in {0, 1}, word 2j + h of lane 4g + t holds row g + 8h, at
// the eight values of k from 32j + 8t. This permutes k, which a dot product allows as long as the
// input is permuted alike.

#include <cuda_runtime_api.h>

#include <cstdint>

#include "common/integers.h"

namespace lowbit::ortho {

constexpr int kWarpSize = 32;
constexpr int kTileRows = 16;
constexpr int kTileK = 64;

/// The number of tiles along k is padded to a multiple of this, so that warps can split k evenly.
constexpr int kKTileMultiple = 4;

/// The zero point. A nibble holds q + 8, which a mask alone turns into INT8 or a float's mantissa.
constexpr int kZeroPoint = 8;
constexpr uint32_t kZeroWord = 0x88888888;

/// Which nibble of a word holds value `k` of its eight. Values 2i and 2i + 1 are 16 bits apart, so
/// one mask extracts them as a half2.
__host__ __device__ constexpr int nibble_of(int k) { return k / 2 + k % 2 * 4; }

constexpr int padded_k_tiles(int in_features) {
  return round_up(ceil_div(in_features, kTileK), kKTileMultiple);
}

struct alignas(8) Entry {
  int32_t column;
  float value;
};

struct DeviceWeights {
  const uint4* tiles;
  const float* scales;
  const uint32_t* row_offsets;
  const Entry* entries;
  int n;
  int k;
  int k_tiles;  ///< Tiles along k, with padding.
};

/// The tensor-core kernel takes the input's rows in groups, the last one padded with zeros.
constexpr int kGroupRows = 16;
constexpr int kInputTileRows = 8;

/// A group's 16 input rows span two m16n8 accumulators, of which lane 4g + t holds the rows 2t, 2t
/// + 1, 2t + 8 and 2t + 9. Those are numbered as slots 4t to 4t + 3, so that they are adjacent in
/// memory.
__host__ __device__ constexpr int row_of_slot(int slot) {
  return slot / 4 * 2 + slot % 2 + slot / 2 % 2 * kInputTileRows;
}

struct alignas(8) RowScale {
  float scale;
  uint32_t bias;  ///< kZeroPoint times the row's sum, which the epilogue subtracts.
};

/// The input as the tensor-core kernel reads it, in the workspace.
struct PreparedInput {
  /// INT8 tiles of 8 (m) x 64 (k). Each is four 8 x 16-byte matrices for ldmatrix. Matrix 2j holds
  /// the inputs that multiply the low nibbles of the weights' words 2j and 2j + 1, and matrix 2j +
  /// 1 those for the high nibbles.
  uint4* tiles;
  RowScale* rows;
  /// The unquantised input as [group][k][slot], so that a residual entry reads whole sectors.
  void* columns;
};

}  // namespace lowbit::ortho
