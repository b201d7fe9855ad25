// A filter of one tap is a matrix, and oneDNN's GEMM takes it and the images as they lie.

#include <algorithm>
#include <optional>
#include <utility>

#include "hostmath/dnn/convolver.h"
#include "hostmath/dnn/onednn.h"
#include "hostmath/openblas.h"

namespace softwarp::hostmath::dnn {
namespace {

/// The first image as channels x places, if its places are evenly spaced and one step is 1.
std::optional<Matrix> as_matrix(const Tensor& t) {
  int64_t step = 0;
  int64_t places = 1;
  for (int d = t.rank - 1; d >= 2; --d) {
    if (t.size[d] == 1) continue;
    if (places == 1) step = t.step[d];
    if (t.step[d] != step * places) return {};
    places *= t.size[d];
  }
  if (std::max(step, t.step[1]) > INT32_MAX) return {};
  if (places == 1) step = t.step[1] == 1 ? t.size[1] : 1;
  if (step != 1 && t.step[1] != 1) return {};
  return Matrix{t.data, t.type, t.size[1], places, t.step[1], step};
}

/// oneDNN's GEMM reads its factors where they lie. If the terms of a sum are a multiple of half a
/// page apart, they share two sets of the cache, and OpenBLAS, which packs them, is twice as fast.
void multiply(const Matrix& a, const Matrix& b, bool adds, const Matrix& c) {
  constexpr int64_t kHalfPage = 2048 / sizeof(float);
  const bool collides = a.column_step % kHalfPage == 0 || b.row_step % kHalfPage == 0;
  if (collides && !openblas::is_held_back() && openblas::can_read(a) && openblas::can_read(b)) {
    const double beta = adds ? 1 : 0;
    if (openblas::can_write(c)) return openblas::multiply(1, a, b, beta, c);
    if (openblas::can_write(c.transposed())) {
      return openblas::multiply(1, b.transposed(), a.transposed(), beta, c.transposed());
    }
  }
  onednn::multiply(a, b, adds, c);
}

class ProductConvolver : public Convolver {
 public:
  void compute(const Convolution& tile) override {
    Matrix x = *as_matrix(tile.x);
    Matrix y = *as_matrix(tile.y);
    const Matrix w{tile.w.data, Type::F32, y.rows, x.rows, tile.w.step[0], tile.w.step[1]};
    int64_t images = tile.x.size[0];
    if (tile.x.step[0] == x.columns * x.column_step &&
        tile.y.step[0] == y.columns * y.column_step) {
      x.columns = y.columns *= std::exchange(images, 1);
    }
    for (int64_t image = 0; image < images; ++image) {
      x.data = tile.x.slice(0, image, image + 1).data;
      y.data = tile.y.slice(0, image, image + 1).data;
      if (tile.pass == Pass::Forward) {
        multiply(w, x, false, y);
      } else if (tile.pass == Pass::BackwardData) {
        multiply(w.transposed(), y, false, x);
      } else {
        multiply(y, x.transposed(), std::exchange(started_, true), w);
      }
    }
  }

  void accumulate(const Convolution& tile) override { compute(tile); }

 private:
  bool started_ = false;
};

}  // namespace

bool is_matrix(const Tensor& t) { return t.is_nested() && as_matrix(t).has_value(); }

bool is_a_product(const Convolution& c) {
  const auto all_are = [](const Window::Sizes& sizes, int64_t value) {
    return std::ranges::count(sizes, value) == std::ssize(sizes);
  };
  const bool filter_is_matrix = c.w.is_nested() && std::min(c.w.step[0], c.w.step[1]) == 1 &&
                                std::max(c.w.step[0], c.w.step[1]) <= INT32_MAX;
  return c.w.count(2) == 1 && c.groups() == 1 && all_are(c.window.stride, 1) &&
         all_are(c.window.before, 0) && all_are(c.window.after, 0) && is_matrix(c.x) &&
         is_matrix(c.y) && filter_is_matrix && std::min(c.w.size[0], c.w.size[1]) > 1;
}

std::unique_ptr<Convolver> make_product_convolver() { return std::make_unique<ProductConvolver>(); }

}  // namespace softwarp::hostmath::dnn
