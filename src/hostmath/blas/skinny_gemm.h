#pragma once

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

/// GEMMs whose result has few rows or few columns, as in generating text token by token. Their time
/// goes to reading the large operand, which OpenBLAS would first pack.
namespace softwarp::hostmath {

/// Whether a b has such a shape, and types and strides that `multiply_skinny` accepts.
bool is_skinny(const Matrix& a, const Matrix& b);

/// sum = alpha a b + beta sum, on this thread. sum is column-major F32.
void multiply_skinny(Number alpha, const Matrix& a, const Matrix& b, Number beta,
                     const Matrix& sum);

}  // namespace softwarp::hostmath
