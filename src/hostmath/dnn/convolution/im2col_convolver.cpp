// A convolution by im2col: GEMMs of the filter with patches of the image.

#include <algorithm>
#include <utility>

#include "hostmath/base/elementwise.h"
#include "hostmath/base/scratch.h"
#include "hostmath/blas/fp16_gemm.h"
#include "hostmath/dnn/convolution/convolver.h"
#include "hostmath/dnn/window.h"
#include "hostmath/openblas/openblas.h"
#include "numerics/half.h"

namespace softwarp::hostmath::dnn {
namespace {

constexpr int64_t kPatchesAtOnce = 128;

Matrix by_rows(double* data, int64_t rows, int64_t columns, int64_t ld) {
  return {reinterpret_cast<std::byte*>(data), Type::F64, rows, columns, ld, 1};
}

/// c = a b + beta c. OpenBLAS writes by columns, so it is given the transposes.
void multiply(const Matrix& a, const Matrix& b, double beta, const Matrix& c,
              bool fp16_accumulate) {
  if (!fp16_accumulate)
    return openblas::multiply(1, b.transposed(), a.transposed(), beta, c.transposed());
  scale(c.transposed(), beta);
  multiply_accumulate_fp16(b.transposed(), a.transposed(), c.transposed());
}

/// Handles one group of one image, from output position `first` on. `patches` has a row for each
/// position.
void multiply_patches(const Convolution& c, int64_t image, int64_t group, int64_t first,
                      const Matrix& patches) {
  const int64_t channels = c.w.size[1];
  const int64_t filters = c.w.size[0] / c.groups();
  const int64_t taps = c.w.count(2);
  const int64_t plane = c.x.count(2);
  const int64_t positions = c.y.count(2);
  double* const x = c.x.as<double>() + (image * c.x.size[1] + group * channels) * plane;
  const Matrix w = by_rows(c.w.as<double>() + group * filters * patches.columns, filters,
                           patches.columns, patches.columns);
  const Matrix y =
      by_rows(c.y.as<double>() + (image * c.y.size[1] + group * filters) * positions + first,
              filters, patches.rows, positions);

  const WindowIterator windows(c.window, c.x, c.w, c.y);
  auto* const cells = reinterpret_cast<double*>(patches.data);
  const auto for_each_pair = [&](auto visit) {
    for (int64_t row = 0; row < patches.rows; ++row) {
      windows.for_each_tap(first + row, [&](int64_t tap, int64_t element) {
        for (int64_t i = 0; i < channels; ++i) {
          visit(cells[row * patches.columns + i * taps + tap], x[i * plane + element]);
        }
      });
    }
  };
  const bool fp16_accumulate = c.rounding == Rounding::F16Accumulate;
  if (c.pass == Pass::BackwardData) {
    multiply(y.transposed(), w, 0, patches, fp16_accumulate);
    return for_each_pair([=](double cell, double& element) {
      element += cell;
      if (fp16_accumulate) element = numerics::f16_to_float(numerics::float_to_f16(element));
    });
  }
  std::fill_n(cells, patches.rows * patches.columns, 0.0);
  for_each_pair([](double& cell, double element) { cell = element; });
  if (c.pass == Pass::Forward) return multiply(w, patches.transposed(), 0, y, fp16_accumulate);
  multiply(y, patches, 1, w, fp16_accumulate);
}

class Im2colConvolver : public Convolver {
 public:
  void compute(const Convolution& tile) override {
    if (tile.pass == Pass::BackwardData) std::fill_n(tile.x.as<double>(), tile.x.count(), 0.0);
    const int64_t width = tile.w.count(1);
    const int64_t positions = tile.y.count(2);
    const Scratch buffer(kPatchesAtOnce * width * sizeof(double));
    for (int64_t i = 0; i < tile.x.size[0] * tile.groups(); ++i) {
      for (int64_t first = 0; first < positions; first += kPatchesAtOnce) {
        const int64_t rows = std::min(kPatchesAtOnce, positions - first);
        multiply_patches(tile, i / tile.groups(), i % tile.groups(), first,
                         by_rows(buffer.get<double>(), rows, width, width));
      }
    }
  }

  void accumulate(const Convolution& tile) override {
    if (!std::exchange(started_, true)) std::fill_n(tile.w.as<double>(), tile.w.count(), 0.0);
    compute(tile);
  }

 private:
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Convolver> make_im2col_convolver() { return std::make_unique<Im2colConvolver>(); }

}  // namespace softwarp::hostmath::dnn
