#pragma once

#include "hostmath/fft/fft.h"

namespace softwarp::hostmath::fft {

/// Transforms along one dimension, on the calling thread. The type is F32 or F64, the output is
/// nested, and the sides are either the same or apart.
void transform_lines(const Transform& transform, int dimension);

}  // namespace softwarp::hostmath::fft
