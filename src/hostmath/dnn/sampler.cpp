// Spatial transformers. Each image is staged in double, so that one version serves every type.

#include <algorithm>
#include <array>
#include <cmath>

#include "hostmath/base/parallel.h"
#include "hostmath/dnn/layers.h"

namespace softwarp::hostmath::dnn {
namespace {

using Image = Staged<double>;

auto image_of(const auto& batch, int64_t number) { return batch.slice(0, number, number + 1); }

Image zeros_like(const Tensor& shape) {
  Image zeros(shape, false);
  std::fill_n(zeros.data(), shape.count(), 0.0);
  return zeros;
}

/// For each term of grid = theta * (x, y, 1), calls visit(index in the grid, index in theta, the
/// coordinate).
void for_each_term(const Tensor& grid, const auto& visit) {
  const auto coordinate = [](int64_t index, int64_t size) {
    return size > 1 ? 2.0 * index / (size - 1) - 1 : 0;
  };
  const int64_t height = grid.size[1];
  const int64_t width = grid.size[2];
  for (int64_t point = 0; point < height * width; ++point) {
    const std::array base{coordinate(point % width, width), coordinate(point / width, height), 1.0};
    for (int term = 0; term < 6; ++term) visit(2 * point + term / 3, term, base[term % 3]);
  }
}

/// A pixel's bilinear weight in a sample, and that weight's derivatives by the grid's x and y.
struct Corner {
  int64_t pixel;
  double weight;
  std::array<double, 2> derivatives;
};

void for_each_corner(const Tensor& x, const double* point, const auto& visit) {
  const int64_t height = x.size[2];
  const int64_t width = x.size[3];
  const double column_scale = (width - 1) / 2.0;
  const double row_scale = (height - 1) / 2.0;
  const double column = (point[0] + 1) * column_scale;
  const double row = (point[1] + 1) * row_scale;
  for (int corner = 0; corner < 4; ++corner) {
    const int right = corner & 1;
    const int lower = corner >> 1;
    const double i = std::floor(column) + right;
    const double j = std::floor(row) + lower;
    const bool inside = i >= 0 && i < width && j >= 0 && j < height;
    if (!inside) continue;
    const double across = 1 - std::abs(column - i);
    const double down = 1 - std::abs(row - j);
    visit(Corner{static_cast<int64_t>(j * width + i),
                 across * down,
                 {(2 * right - 1) * column_scale * down, (2 * lower - 1) * row_scale * across}});
  }
}

}  // namespace

void make_affine_grid(const Tensor& theta, const Tensor& grid) {
  parallel_for(grid.size[0], [&](int64_t n) {
    const Image matrix(image_of(theta, n));
    const Image points = zeros_like(image_of(grid, n));
    for_each_term(grid, [&](int64_t at, int term, double coordinate) {
      points.data()[at] += matrix.data()[term] * coordinate;
    });
    apply(points.tensor, {image_of(grid, n)}, false);
  });
}

void affine_grid_backward(const Tensor& dgrid, const Tensor& dtheta) {
  parallel_for(dgrid.size[0], [&](int64_t n) {
    const Image points(image_of(dgrid, n));
    const Image matrix = zeros_like(image_of(dtheta, n));
    for_each_term(dgrid, [&](int64_t at, int term, double coordinate) {
      matrix.data()[term] += points.data()[at] * coordinate;
    });
    apply(matrix.tensor, {image_of(dtheta, n)}, false);
  });
}

void sample(const Tensor& x, const Tensor& grid, const Target& y) {
  const int64_t pixels = x.count(2);
  const int64_t count = y.output.count(2);
  parallel_for(x.size[0], [&](int64_t n) {
    const Image in(image_of(x, n));
    const Image points(image_of(grid, n));
    const Image out = zeros_like(image_of(y.output, n));
    for (int64_t i = 0; i < count; ++i) {
      for_each_corner(x, points.data() + 2 * i, [&](const Corner& corner) {
        for (int64_t c = 0; c < x.size[1]; ++c) {
          out.data()[c * count + i] += corner.weight * in.data()[c * pixels + corner.pixel];
        }
      });
    }
    apply(out.tensor, image_of(y, n), false);
  });
}

void sample_backward(const Tensor& x, const Tensor& grid, const Tensor& dy, const Target& dx,
                     const Target& dgrid) {
  const int64_t pixels = x.count(2);
  const int64_t count = dy.count(2);
  parallel_for(x.size[0], [&](int64_t n) {
    const Image in(image_of(x, n));
    const Image points(image_of(grid, n));
    const Image gradient(image_of(dy, n));
    const Image to_pixels = zeros_like(in.tensor);
    const Image to_points = zeros_like(points.tensor);
    for (int64_t i = 0; i < count; ++i) {
      for_each_corner(x, points.data() + 2 * i, [&](const Corner& corner) {
        double sum = 0;
        for (int64_t c = 0; c < x.size[1]; ++c) {
          const double each = gradient.data()[c * count + i];
          to_pixels.data()[c * pixels + corner.pixel] += corner.weight * each;
          sum += in.data()[c * pixels + corner.pixel] * each;
        }
        for (const int axis : {0, 1})
          to_points.data()[2 * i + axis] += corner.derivatives[axis] * sum;
      });
    }
    apply(to_pixels.tensor, image_of(dx, n), false);
    apply(to_points.tensor, image_of(dgrid, n), false);
  });
}

}  // namespace softwarp::hostmath::dnn
