#pragma once

#include <cstddef>
#include <cstdint>

#include "hostmath/base/matrix.h"

namespace softwarp::hostmath {

/// The scale factors of an fp8 or fp4 matrix, laid out as in "Narrow Precision Data Types Usage" in
/// the cuBLAS manual. The matrix is viewed as `lines` columns of `length` elements, and each scale
/// covers a block of consecutive elements of a column. Columns run along k for A and B, and along m
/// for D.
struct BlockScales {
  enum class Kind : uint8_t {
    PerTensor,     ///< One fp32.
    PerVector,     ///< An fp32 for each column.
    Vector128,     ///< An fp32 for each 128 elements, with adjacent columns' scales adjacent.
    Block128x128,  ///< An fp32 for each block of 128 x 128 elements.
    Mx,            ///< A power of two, UE8M0, for each 32 elements, in tiles of 128 by 4.
    Nvfp4,         ///< A UE4M3 for each 16 elements, in the same tiles.
  };

  Kind kind = Kind::PerTensor;
  std::byte* data = nullptr;  ///< If null, every scale is 1.
  int64_t length = 0;
  int64_t lines = 0;

  [[nodiscard]] int64_t bytes() const;

  /// The scale of the PerTensor kind.
  [[nodiscard]] float per_tensor() const;

  /// Multiplies `values` by their scales. It is a column-major F32 submatrix that starts at element
  /// `at` of column `line`. `at` is a multiple of 128.
  void dequantize(const Matrix& values, int64_t at, int64_t line) const;

  /// For Mx and Nvfp4: stores scales that bring `values` into the range of `type`, and divides
  /// `values` by them.
  void quantize(const Matrix& values, int64_t at, int64_t line, Type type) const;
};

}  // namespace softwarp::hostmath
