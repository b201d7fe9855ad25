#pragma once

#include "hostmath/dnn/tensor.h"

namespace softwarp::hostmath::fft {

/// A batch of discrete Fourier transforms, not normalised. Each tensor is batch x (one to three
/// dimensions) x parts, where a real element has one part and a complex one two. In a real
/// transform, the complex tensor holds only the first n / 2 + 1 elements of the last dimension.
struct Transform {
  dnn::Tensor in;
  dnn::Tensor out;
  bool forward;
};

inline bool is_real(const dnn::Tensor& side) { return side.size[side.rank - 1] == 1; }

/// Computes on all cores, in float unless the type is F64. Input and output may overlap; if they do
/// not, the input is preserved. Scratch memory is at most a copy of each.
void compute(const Transform& transform);

}  // namespace softwarp::hostmath::fft
