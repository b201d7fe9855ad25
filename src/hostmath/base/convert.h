#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "hostmath/base/matrix.h"

/// Converts matrices between their storage type and an accumulator type, in which they are
/// computed. A conversion is between two real types or two complex types.
namespace softwarp::hostmath {

/// Holds a scalar of any element type exactly.
using Number = std::complex<double>;

/// The precision to which tensor cores round fp32 operands. F16Accumulate also accumulates in fp16.
enum class Rounding : uint8_t { None, TF32, F16, BF16, F16Accumulate };

/// Calls `function` with a zero of the C++ type for an accumulator type.
template <class Function>
auto with_accumulator_type(Type type, const Function& function) {
  if (type == Type::F32) return function(0.0F);
  if (type == Type::F64) return function(0.0);
  if (type == Type::C32) return function(std::complex<float>());
  return function(std::complex<double>());
}

template <class T>
T as(Number number) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(number.real());
  } else {
    return T(number);
  }
}

/// Converts `from` into `to`, which is column-major and of an accumulator type. Applies
/// `from.conjugated`.
void widen(const Matrix& from, const Matrix& to);

/// The reverse, rounding to nearest even. I8, fp8 and fp4 saturate, and I32 wraps.
void narrow(const Matrix& from, const Matrix& to);

void round_in_place(float* values, int64_t count, Rounding rounding);

/// Loads or stores one value of `type` at `address`, which need not be aligned.
Number read_scalar(const void* address, Type type);
void write_scalar(void* address, Type type, Number value);

}  // namespace softwarp::hostmath
