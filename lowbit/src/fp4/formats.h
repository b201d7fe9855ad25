#pragma once

// The block-scaled formats: their sizes, the layout of their scale factors, and limits.

#include "common/operands.h"
#include "lowbit/fp4_gemm.h"

namespace lowbit::fp4_gemm {

/// Scale factors are stored in tiles of 128 rows by 4 columns, as cuBLASLt and CUTLASS expect.
constexpr int kTileRows = 128;
constexpr int kTileColumns = 4;
constexpr int kTileBytes = kTileRows * kTileColumns;

/// CUTLASS puts tiles on a grid's second axis and batches on its third, which end at 65535.
constexpr int kMaxSize = 1 << 22;
constexpr int kMaxBatches = 65535;

struct FormatTraits {
  const char* name;
  int block;  ///< Values per scale factor.
  int bits;
};

struct TypeTraits {
  const char* name;
  Format a;
  Format b;
  int k_multiple;
};

const FormatTraits& traits(Format format);
const TypeTraits& traits(FP4GemmType type);

/// Checks a device pointer that must be aligned to 16 bytes.
Operand check_buffer(const Card& card, const char* name, const void* data, size_t bytes);
Operand check_float(const Card& card, const char* name, const float* value);

}  // namespace lowbit::fp4_gemm
