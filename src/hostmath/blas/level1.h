#pragma once

#include <cstdint>

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

/// Level 1 of BLAS, on all cores. A vector is a matrix of one column, with any stride and length.
/// It is computed in its accumulator type. The two vectors of a call have the same type.
namespace softwarp::hostmath::vectors {

void copy(const Matrix& from, const Matrix& to);
void swap_elements(const Matrix& x, const Matrix& y);

/// x = alpha x.
void scale(Number alpha, const Matrix& x);

/// y += alpha x.
void add(Number alpha, const Matrix& x, const Matrix& y);

/// Applies `x.conjugated`.
Number dot(const Matrix& x, const Matrix& y);

/// The Euclidean norm.
double norm(const Matrix& x);

// As in BLAS, the magnitude of a complex number is |real| + |imaginary|.
double sum_of_magnitudes(const Matrix& x);

enum class Extreme : uint8_t { Largest, Smallest };

/// iamax or iamin: the first index of the extreme magnitude, counted from 1, or 0 for an empty
/// vector.
int64_t find(Extreme extreme, const Matrix& x);

/// x, y = c x + s y, c y - conj(s) x.
void rotate(const Matrix& x, const Matrix& y, double c, Number s);

/// BLAS's rotm, with its five parameters.
void rotate_modified(const Matrix& x, const Matrix& y, const Matrix& parameters);

/// BLAS's rotg and rotmg. All but the parameters are vectors of one element.
void make_rotation(const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& s);
void make_modified_rotation(const Matrix& d1, const Matrix& d2, const Matrix& x1, const Matrix& y1,
                            const Matrix& parameters);

}  // namespace softwarp::hostmath::vectors
