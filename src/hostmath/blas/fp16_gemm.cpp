#include "hostmath/blas/fp16_gemm.h"

#include <algorithm>
#include <cstring>

#include "hostmath/base/convert.h"
#include "hostmath/base/scratch.h"
#include "hostmath/base/simd.h"

namespace softwarp::hostmath {
namespace {

constexpr int64_t kPanel = SimdLoops::kFp16PanelRows;
// At this depth, a panel of a stays in the L1 cache.
constexpr int64_t kDepth = 12 * SimdLoops::kFp16Depth;

/// A copy of at most kPanel rows, with zeros below them.
Matrix panel_of(const Matrix& rows, Scratch& scratch) {
  const Matrix buffer = scratch.matrix(Type::F32, kPanel, rows.columns);
  if (rows.rows < kPanel) std::memset(buffer.data, 0, kPanel * rows.columns * sizeof(float));
  const Matrix panel = buffer.block(0, 0, rows.rows, rows.columns);
  widen(rows, panel);
  return panel;
}

}  // namespace

void multiply_accumulate_fp16(const Matrix& a, const Matrix& b, const Matrix& sums) {
  Scratch left_buffer;
  Scratch right_buffer;
  Scratch sum_buffer;
  for (int64_t at = 0; at < a.columns; at += kDepth) {
    const int64_t depth = std::min(kDepth, a.columns - at);
    const Matrix right = right_buffer.matrix(Type::F32, depth, b.columns);
    widen(b.block(at, 0, depth, b.columns), right);
    for (int64_t row = 0; row < a.rows; row += kPanel) {
      const int64_t height = std::min(kPanel, a.rows - row);
      const Matrix target = sums.block(row, 0, height, sums.columns);
      const Matrix panel = panel_of(target, sum_buffer);
      simd().accumulate_fp16(panel_of(a.block(row, at, height, depth), left_buffer), right, panel);
      narrow(panel, target);
    }
  }
}

}  // namespace softwarp::hostmath
