#pragma once

#include "hostmath/fft/fft.h"

namespace softwarp::hostmath::fft {

/// Transforms along one dimension with DUCC, on the calling thread. The type is F32 or F64, the
/// output's elements do not overlap, and input and output are either identical or disjoint.
void transform_lines(const Transform& transform, int dimension);

}  // namespace softwarp::hostmath::fft
