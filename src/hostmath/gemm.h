#pragma once

#include <complex>
#include <cstdint>
#include <functional>

#include "hostmath/convert.h"
#include "hostmath/matrix.h"

namespace softwarp::hostmath {

/// Gelu is the tanh approximation.
enum class Activation : uint8_t { None, Relu, Gelu };

/// d = activation(alpha a b + beta c + bias).
///
/// a and b have the same type, which decides the precision of the sums: fp32 for F16 and BF16,
/// exact for I8, and otherwise their own. d is rounded once. c may be d; nothing else may overlap
/// d. A zero alpha leaves a and b unread, and a zero beta c.
struct Gemm {
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix d;
  Matrix bias;  ///< Empty, or of d's shape. Real types only, as is the activation.
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  Rounding rounding = Rounding::None;  ///< Of a and b, if they are F32 or C32.
  Activation activation = Activation::None;
};

/// Computes `count` products of one shape, on all cores. Scratch memory is a few tiles for each
/// thread, whatever the sizes. `item` is called from several threads, and more than once.
void multiply(int64_t count, const std::function<Gemm(int64_t)>& item);

}  // namespace softwarp::hostmath
