#include "hostmath/blas/operands.h"

#include <algorithm>

#include "hostmath/base/convert.h"

namespace softwarp::hostmath {

BlasVector::BlasVector(const Matrix& vector) : vector_(vector), view_(vector) {
  const Type type = accumulator_type(vector.type);
  if (vector.type == type && vector.row_stride == 1 && !vector.conjugated) return;
  view_ = scratch_.matrix(type, vector.rows, 1);
  widen(vector, view_);
}

void BlasVector::write_back() const {
  if (view_.data != vector_.data) narrow(view_, vector_);
}

BlasMatrix::BlasMatrix(const Matrix& matrix) : matrix_(matrix), view_(matrix) {
  if (matrix.columns <= 1) view_.column_stride = std::max<int64_t>(matrix.rows, 1);
  if (has_32_bit_offsets(view_) || ld() <= std::min<int64_t>(2 * matrix.rows, INT32_MAX)) return;
  view_ = scratch_.matrix(matrix.type, matrix.rows, matrix.columns);
  widen(matrix, view_);
}

void BlasMatrix::write_back() const {
  if (view_.data != matrix_.data) narrow(view_, matrix_);
}

}  // namespace softwarp::hostmath
