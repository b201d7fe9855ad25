#pragma once

#include <cstdint>

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

namespace softwarp::hostmath {

/// The vector loops that OpenBLAS lacks, compiled for one instruction set.
struct SimdLoops {
  /// The number of floats in the widest vector of any instruction set.
  static constexpr int64_t kPadding = 16;
  static constexpr int64_t kFp16PanelRows = 2 * kPadding;
  /// The k of mma.m16n8k16: a card rounds an fp16 accumulator after this many terms.
  static constexpr int64_t kFp16Depth = 16;

  void (*widen_f16)(const uint16_t* from, float* to, int64_t count);
  void (*widen_bf16)(const uint16_t* from, float* to, int64_t count);
  void (*narrow_f16)(const float* from, uint16_t* to, int64_t count);
  void (*narrow_bf16)(const float* from, uint16_t* to, int64_t count);
  void (*round)(const float* from, float* to, int64_t count, Rounding rounding);
  /// Whether any of these bf16 values is below 2^-56, but not zero.
  bool (*has_tiny_bf16)(const uint16_t* values, int64_t count);

  /// y += a x, where x has few columns. Reads a once, in place: a is F16, BF16 or F32, and one of
  /// its strides is 1. x and y are F32 and column-major, with columns zero-padded to a multiple of
  /// kPadding.
  void (*multiply_skinny)(const Matrix& a, const Matrix& x, const Matrix& y);

  /// sums += a b, rounded to fp16 after every kFp16Depth terms and after the last. All are F32 and
  /// column-major. The leading dimension of a and sums is kFp16PanelRows.
  void (*accumulate_fp16)(const Matrix& a, const Matrix& b, const Matrix& sums);
};

/// For the instruction set that the engine uses.
const SimdLoops& simd();

// clang-format off
namespace portable { extern const SimdLoops kLoops; }
namespace avx2 { extern const SimdLoops kLoops; }
namespace avx512 { extern const SimdLoops kLoops; }
// clang-format on

}  // namespace softwarp::hostmath
