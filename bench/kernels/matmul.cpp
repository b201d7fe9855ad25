#include <vector>

#include "vector.h"

namespace {

// The part of the product that is held in registers. n is a multiple of both sides.
constexpr int kRows = 4;
constexpr int kVectors = kWidth / 4;
constexpr int kColumns = kVectors * kWidth;

[[gnu::always_inline]] inline void multiply_panel(const float* a, const Floats* panel, float* c,
                                                  int n) {
  Floats sums[kRows][kVectors] = {};
  for (int k = 0; k < n; ++k) {
    for (int row = 0; row < kRows; ++row) {
      for (int v = 0; v < kVectors; ++v) sums[row][v] += a[row * n + k] * panel[k * kVectors + v];
    }
  }
  for (int row = 0; row < kRows; ++row) {
    for (int v = 0; v < kVectors; ++v) store(c + row * n + v * kWidth, sums[row][v]);
  }
}

}  // namespace

/// Each panel of b's columns is packed once, and stays in the cache while a's rows pass by.
extern "C" void matmul(const float* a, const float* b, float* c, int n) {
#pragma omp parallel
  {
    std::vector<Floats> panel(n * kVectors);
#pragma omp for
    for (int left = 0; left < n; left += kColumns) {
      for (int i = 0; i < n * kVectors; ++i) {
        panel[i] = load<Floats>(b + i / kVectors * n + left + i % kVectors * kWidth);
      }
      for (int top = 0; top < n; top += kRows) {
        multiply_panel(a + top * n, panel.data(), c + top * n + left, n);
      }
    }
  }
}
