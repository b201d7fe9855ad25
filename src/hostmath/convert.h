#pragma once

#include <complex>
#include <cstdint>

#include "hostmath/matrix.h"

/// Moves matrices between the type they are stored in and the type T that they are computed in:
/// float for F16, BF16 and F32; double for I8, I32, F32 and F64; the complex types for themselves.
namespace softwarp::hostmath {

/// The precision that tensor cores cut fp32 factors to.
enum class Rounding : uint8_t { None, TF32, F16, BF16 };

/// Writes `from`, conjugated if it says so, to column-major `to` with leading dimension `lead`.
template <class T>
void widen(const Matrix& from, T* to, int64_t lead);

/// Writes column-major `from` to `to`, rounding to nearest even. I8 saturates and I32 wraps.
template <class T>
void narrow(const T* from, int64_t lead, const Matrix& to);

void round_in_place(float* values, int64_t count, Rounding rounding);

/// The one value of `type` at `address`, which need not be aligned. Every type fits exactly.
std::complex<double> read_scalar(const void* address, Type type);

}  // namespace softwarp::hostmath
