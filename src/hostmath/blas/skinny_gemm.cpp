#include "hostmath/blas/skinny_gemm.h"

#include <algorithm>
#include <cstring>

#include "hostmath/base/elementwise.h"
#include "hostmath/base/scratch.h"
#include "hostmath/base/simd.h"

namespace softwarp::hostmath {
namespace {

// Beyond this many columns, OpenBLAS's packing pays for itself.
constexpr int64_t kMaxColumns = 16;
// The small operand and the accumulator are processed this many rows at a time, to stay in cache.
constexpr int64_t kPiece = 4096;

/// Whether the skinny kernel suits `large` times an operand of `columns` columns.
bool can_stream(const Matrix& large, int64_t columns) {
  const bool single = large.type == Type::F32;
  if (!single && large.type != Type::F16 && large.type != Type::BF16) return false;
  if (columns > kMaxColumns || (large.row_stride != 1 && large.column_stride != 1)) return false;
  // Small fp32 matrices go to OpenBLAS's small-matrix kernels, which do not pack.
  return std::min(large.rows, large.columns) >= SimdLoops::kPadding &&
         (!single || large.rows * large.columns >= 1 << 14);
}

Matrix zeros(Scratch& scratch, int64_t rows, int64_t columns) {
  const int64_t padded = divide_up(rows, SimdLoops::kPadding) * SimdLoops::kPadding;
  const Matrix buffer = scratch.matrix(Type::F32, padded, columns);
  std::memset(buffer.data, 0, padded * columns * sizeof(float));
  return buffer.block(0, 0, rows, columns);
}

}  // namespace

bool is_skinny(const Matrix& a, const Matrix& b) {
  return b.columns <= a.rows ? can_stream(a, b.columns) : can_stream(b, a.rows);
}

void multiply_skinny(Number alpha, const Matrix& a, const Matrix& b, Number beta,
                     const Matrix& sum) {
  const bool transposed = b.columns > a.rows;
  const Matrix large = transposed ? b.transposed() : a;
  const Matrix small = transposed ? a.transposed() : b;
  Scratch factor_buffer;
  Scratch product_buffer;
  for (int64_t row = 0; row < large.rows; row += kPiece) {
    const int64_t height = std::min(kPiece, large.rows - row);
    const Matrix product = zeros(product_buffer, height, small.columns);
    for (int64_t at = 0; at < small.rows; at += kPiece) {
      const Matrix factor = zeros(factor_buffer, std::min(kPiece, small.rows - at), small.columns);
      widen(small.block(at, 0, factor.rows, small.columns), factor);
      simd().multiply_skinny(large.block(row, at, height, factor.rows), factor, product);
    }
    if (transposed) {
      blend(sum.block(0, row, sum.rows, height), beta, alpha, product.transposed());
    } else {
      blend(sum.block(row, 0, height, sum.columns), beta, alpha, product);
    }
  }
}

}  // namespace softwarp::hostmath
