#pragma once

#include <cstdint>

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

/// Operations on matrices of one shape, element by element.
namespace softwarp::hostmath {

/// Gelu is the tanh approximation.
enum class Activation : uint8_t { None, Relu, Gelu };

// These run on the calling thread. m is column-major and of an accumulator type.

/// m = factor m. A factor of zero clears m without reading it.
void scale(const Matrix& m, Number factor);

/// m = beta m + alpha other. `other` may have any type and strides. If beta is 0, m is not read.
void blend(const Matrix& m, Number beta, Number alpha, const Matrix& other);

/// m += other. `other` may have any type and strides.
void add_to(const Matrix& m, const Matrix& other);

/// m *= other. `other` may have any type and strides.
void multiply_by(const Matrix& m, const Matrix& other);

/// For real types.
void activate(const Matrix& m, Activation activation);

/// Multiplies m by the derivative of GELU at `input`, which may be of any real type.
void apply_gelu_backward(const Matrix& m, const Matrix& input);

// These run on all cores. Operands may have any type and strides.

/// d = alpha a + beta b, computed in the accumulator type `type`. A matrix whose scalar is 0 is not
/// read. a or b may alias d.
void add(Type type, Number alpha, const Matrix& a, Number beta, const Matrix& b, const Matrix& d);

/// d = a b, element by element. a may be d.
void multiply_elements(const Matrix& a, const Matrix& b, const Matrix& d);

}  // namespace softwarp::hostmath
