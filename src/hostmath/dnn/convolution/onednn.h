#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "hostmath/dnn/convolution/convolution.h"

/// Softwarp's own copy of oneDNN, loaded on first use. Each call runs on the calling
/// thread alone, and any number of threads may call at once. Elements are F32.
namespace softwarp::hostmath::dnn::onednn {

/// A oneDNN memory descriptor, which may have a blocked layout.
struct Layout;

[[nodiscard]] bool same(const Layout& a, const Layout& b);
[[nodiscard]] size_t bytes_of(const Layout& layout);

/// Code that oneDNN has generated for one shape.
struct Primitive;

/// One of x, w and y.
struct Operand {
  std::shared_ptr<const Layout> layout;  ///< The layout that the convolution kernel uses.
  /// Converts an input to that layout, or the result from it. Null if the tensor has it already.
  std::shared_ptr<const Primitive> reorder;
};

struct Plan {
  std::shared_ptr<const Primitive> convolution;
  Operand x;
  Operand w;
  Operand y;
};

/// The plan for these shapes and strides. About the last thousand are cached.
std::shared_ptr<const Plan> plan_for(const Convolution& convolution);

/// c = a b, or c += a b. One stride of each matrix is 1.
void multiply(const Matrix& a, const Matrix& b, bool adds, const Matrix& c);

void reorder(const Primitive& primitive, const void* from, void* to);
void convolve(const Primitive& primitive, void* x, void* w, void* y);

}  // namespace softwarp::hostmath::dnn::onednn
