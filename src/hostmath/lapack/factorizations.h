#pragma once

#include <cstdint>

#include "hostmath/base/matrix.h"
#include "hostmath/blas/structured.h"

/// LU and QR factorizations, in LAPACK's formats. Matrices are column-major and of one accumulator
/// type, with sizes and leading dimensions that fit an int. Pivots count from 1, and null pivots
/// mean no pivoting. Functions that return an int return LAPACK's `info`: the index, from 1, of the
/// first zero on the diagonal of U or R, or else 0.
namespace softwarp::hostmath {

/// Overwrites a square matrix with L and U.
int factor_lu(const Matrix& a, int* pivots);

/// b = op(a)^-1 b. Throws Error(IllegalAddress) if a pivot is out of range.
void solve_lu(Operation operation, const Matrix& lu, const int* pivots, const Matrix& b);

/// Leaves `inverse` alone if the matrix is singular.
int invert_lu(const Matrix& lu, const int* pivots, const Matrix& inverse);
int invert(const Matrix& a, const Matrix& inverse);

/// Overwrites a with R and the Householder vectors, and the contiguous `tau` with their scalar
/// factors.
void factor_qr(const Matrix& a, const Matrix& tau);

/// Factors a, which has at least as many rows as columns. If it has full rank, the x that minimises
/// |a x - b| replaces the first rows of b.
int solve_least_squares(const Matrix& a, const Matrix& b);

}  // namespace softwarp::hostmath
