// A 1x1 convolution as a GEMM, which reads the filter and the images in place.

#include <algorithm>
#include <optional>
#include <utility>

#include "hostmath/dnn/convolution/convolver.h"
#include "hostmath/dnn/convolution/onednn.h"
#include "hostmath/openblas/openblas.h"

namespace softwarp::hostmath::dnn {
namespace {

/// The first image as channels x positions, if its positions are evenly spaced and one stride is 1.
std::optional<Matrix> as_matrix(const Tensor& t) {
  int64_t stride = 0;
  int64_t positions = 1;
  for (int d = t.rank - 1; d >= 2; --d) {
    if (t.size[d] == 1) continue;
    if (positions == 1) stride = t.stride[d];
    if (t.stride[d] != stride * positions) return {};
    positions *= t.size[d];
  }
  if (std::max(stride, t.stride[1]) > INT32_MAX) return {};
  if (positions == 1) stride = t.stride[1] == 1 ? t.size[1] : 1;
  if (stride != 1 && t.stride[1] != 1) return {};
  return Matrix{t.data, t.type, t.size[1], positions, t.stride[1], stride};
}

/// oneDNN's GEMM does not pack its operands. If the stride along k is a multiple of 2 KiB, all
/// terms map to two cache sets, and OpenBLAS, which packs, is twice as fast.
void multiply(const Matrix& a, const Matrix& b, bool adds, const Matrix& c) {
  constexpr int64_t kHalfPage = 2048 / sizeof(float);
  const bool collides = a.column_stride % kHalfPage == 0 || b.row_stride % kHalfPage == 0;
  if (collides && !openblas::avoids_avx512() && openblas::can_read(a) && openblas::can_read(b)) {
    const double beta = adds ? 1 : 0;
    if (openblas::can_write(c)) return openblas::multiply(1, a, b, beta, c);
    if (openblas::can_write(c.transposed())) {
      return openblas::multiply(1, b.transposed(), a.transposed(), beta, c.transposed());
    }
  }
  onednn::multiply(a, b, adds, c);
}

class Gemm1x1Convolver : public Convolver {
 public:
  void compute(const Convolution& tile) override {
    Matrix x = *as_matrix(tile.x);
    Matrix y = *as_matrix(tile.y);
    const Matrix w{tile.w.data, Type::F32, y.rows, x.rows, tile.w.stride[0], tile.w.stride[1]};
    int64_t images = tile.x.size[0];
    if (tile.x.stride[0] == x.columns * x.column_stride &&
        tile.y.stride[0] == y.columns * y.column_stride) {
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

bool is_matrix(const Tensor& t) { return t.is_non_overlapping() && as_matrix(t).has_value(); }

bool is_1x1_gemm(const Convolution& c) {
  const auto all_are = [](const Window::Sizes& sizes, int64_t value) {
    return std::ranges::count(sizes, value) == std::ssize(sizes);
  };
  const bool filter_is_matrix = c.w.is_non_overlapping() &&
                                std::min(c.w.stride[0], c.w.stride[1]) == 1 &&
                                std::max(c.w.stride[0], c.w.stride[1]) <= INT32_MAX;
  return c.w.count(2) == 1 && c.groups() == 1 && all_are(c.window.stride, 1) &&
         all_are(c.window.before, 0) && all_are(c.window.after, 0) && is_matrix(c.x) &&
         is_matrix(c.y) && filter_is_matrix && std::min(c.w.size[0], c.w.size[1]) > 1;
}

std::unique_ptr<Convolver> make_gemm_1x1_convolver() {
  return std::make_unique<Gemm1x1Convolver>();
}

}  // namespace softwarp::hostmath::dnn
