#include "hostmath/blas/bf16_gemm.h"

#include <algorithm>
#include <cstdlib>

#include "hostmath/base/scratch.h"
#include "hostmath/base/simd.h"
#include "hostmath/openblas/openblas.h"

namespace softwarp::hostmath::bf16 {

#ifdef __x86_64__

namespace {

/// Whether a nonzero element is below 2^-56. If none is, every product and sum is a multiple of
/// 2^-126, and so none is subnormal.
bool has_tiny(const Matrix& factor) {
  const Matrix m = factor.row_stride == 1 ? factor : factor.transposed();
  for (int64_t j = 0; j < m.columns; ++j) {
    if (simd().has_tiny_bf16(m.column<uint16_t>(j), m.rows)) return true;
  }
  return false;
}

void multiply_widened(Number alpha, const Matrix& a, const Matrix& b, Number beta,
                      const Matrix& sum) {
  Scratch left_buffer;
  Scratch right_buffer;
  const Matrix left = left_buffer.matrix(Type::F32, a.rows, a.columns);
  const Matrix right = right_buffer.matrix(Type::F32, b.rows, b.columns);
  widen(a, left);
  widen(b, right);
  openblas::multiply(alpha, left, right, beta, sum);
}

}  // namespace

bool applies(const Matrix& a, const Matrix& b) {
  static const bool available = &simd() == &avx512::kLoops && __builtin_cpu_supports("avx512bf16");
  const auto packs = [](const Matrix& m) {
    return m.type == Type::BF16 && (m.row_stride == 1 || m.column_stride == 1);
  };
  // With fewer columns, packing a takes longer than the whole skinny GEMM.
  return available && packs(a) && packs(b) && a.rows >= kStrip && b.columns > 4;
}

void multiply(Number alpha, const Matrix& a, const Matrix& b, Number beta, const Matrix& sum) {
  // At this depth, a packed panel of a roughly fits the L1 cache while all of b streams past it.
  constexpr int64_t kPairs = 256;
  const int64_t k = a.columns;
  const int64_t depth = 2 * divide_up(divide_up(k, 2), divide_up(k, 2 * kPairs));
  // BlasVector columns are packed several panels at a time, so that memory is read in long runs.
  const int64_t block = a.row_stride == 1 ? 12 * kPanel : kPanel;
  Scratch left_buffer;
  Scratch right_buffer;
  const auto buffer = [&](Scratch& scratch, int64_t rows) {
    return scratch.matrix(Type::I32, divide_up(rows, kStrip) * kStrip, depth / 2)
        .column<uint32_t>(0);
  };
  uint32_t* const left = buffer(left_buffer, std::min(block, a.rows));
  uint32_t* const right = buffer(right_buffer, b.columns);
  for (int64_t at = 0; at < k; at += depth) {
    const int64_t length = std::min(depth, k - at);
    const int64_t pairs = divide_up(length, 2);
    const Number kept = at == 0 ? beta : 1.0;
    const Matrix b_piece = b.block(at, 0, length, b.columns);
    pack(b_piece.transposed(), right);
    const bool tiny_b = has_tiny(b_piece);
    for (int64_t first = 0; first < a.rows; first += block) {
      const Matrix a_piece = a.block(first, at, std::min(block, a.rows - first), length);
      const Matrix sums = sum.block(first, 0, a_piece.rows, sum.columns);
      pack(a_piece, left);
      if (tiny_b || has_tiny(a_piece)) {
        multiply_widened(alpha, a_piece, b_piece, kept, sums);
        continue;
      }
      for (int64_t row = 0; row < sums.rows; row += kPanel) {
        multiply_packed(as<float>(alpha), left + row * pairs, right, pairs, as<float>(kept),
                        sums.block(row, 0, std::min(kPanel, sums.rows - row), sums.columns));
      }
    }
  }
}

#else

bool applies(const Matrix&, const Matrix&) { return false; }

void multiply(Number, const Matrix&, const Matrix&, Number, const Matrix&) { std::abort(); }

#endif

}  // namespace softwarp::hostmath::bf16
