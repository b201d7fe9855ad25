#pragma once

#include <complex>
#include <cstdint>

#include "hostmath/matrix.h"

/// Softwarp's own copy of OpenBLAS, loaded on first use. Each call runs on the calling thread
/// alone, and any number of threads may call at once.
namespace softwarp::hostmath::openblas {

/// Loads the library, or throws. Lets a caller report a broken installation before it queues work.
void load();

/// Whether `multiply` can read this matrix where it lies, given that its type is right.
bool can_read(const Matrix& matrix);

/// Whether `multiply` can write this matrix where it lies, given that its type is right.
bool can_write(const Matrix& matrix);

/// c = alpha a b + beta c, for matrices that are not empty and all of type F32, F64, C32 or C64.
/// With a beta of zero, c is not read.
void multiply(std::complex<double> alpha, const Matrix& a, const Matrix& b,
              std::complex<double> beta, const Matrix& c);

}  // namespace softwarp::hostmath::openblas
