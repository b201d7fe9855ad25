#pragma once

#include <cstdint>

#include "hostmath/dnn/pointwise.h"
#include "hostmath/dnn/window.h"

// Layers that work on one image, or a few of its channels, at a time. Tensors are N x C x ....
namespace softwarp::hostmath::dnn {

struct Softmax {
  bool logarithm = false;
  bool whole_image = false;  ///< Over C, H and W together; otherwise over C at each position.
};

void softmax(Softmax kind, const Tensor& x, const Target& y);
void softmax_backward(Softmax kind, const Tensor& y, const Tensor& dy, const Target& dx);

struct Pooling {
  enum class Kind : uint8_t { Maximum, AverageWithPadding, AverageWithoutPadding };

  Kind kind = Kind::Maximum;
  bool keeps_nan = false;
  Window::Sizes taps{1, 1, 1};
  Window window = {};
};

void pool(const Pooling& pooling, const Tensor& x, const Target& y);
/// Max pooling sends the gradient to the first maximal element. Average pooling does not read x.
void pool_backward(const Pooling& pooling, const Tensor& x, const Tensor& dy, const Target& dx);

/// A grid is N x H x W x 2: points (x, y), where -1 and 1 are the centres of the outer pixels. It
/// is made from the N x 2 x 3 matrices `theta`.
void make_affine_grid(const Tensor& theta, const Tensor& grid);
void affine_grid_backward(const Tensor& dgrid, const Tensor& dtheta);

/// Bilinear interpolation at the grid's points, with zeros around the image.
void sample(const Tensor& x, const Tensor& grid, const Target& y);
void sample_backward(const Tensor& x, const Tensor& grid, const Tensor& dy, const Target& dx,
                     const Target& dgrid);

}  // namespace softwarp::hostmath::dnn
