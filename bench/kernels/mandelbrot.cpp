#include "vector.h"

namespace {

bool any(Ints lanes) {
  int all = 0;
#pragma omp simd reduction(| : all)
  for (int lane = 0; lane < kWidth; ++lane) all |= lanes[lane];
  return all != 0;
}

}  // namespace

/// Two vectors of pixels iterate together, to hide latency, until all have escaped, which is tested
/// every few steps. The width is a multiple of two vectors, and the limit of that interval.
extern "C" void mandelbrot(int* counts, int width, int height, int limit) {
  constexpr int kVectors = 2;
  constexpr int kSteps = 4;
  Floats lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
#pragma omp parallel for schedule(dynamic, 4)
  for (int row = 0; row < height; ++row) {
    const float cy = -1.5F + 3.0F * row / height;
    for (int left = 0; left < width; left += kVectors * kWidth) {
      Floats cx[kVectors];
      Floats x[kVectors] = {};
      Floats y[kVectors] = {};
      Ints count[kVectors] = {};
      for (int v = 0; v < kVectors; ++v) {
        cx[v] = -2.0F + (lanes + static_cast<float>(left + v * kWidth)) * (3.0F / width);
      }
      for (int done = 0; done < limit; done += kSteps) {
        for (int step = 0; step < kSteps * kVectors; ++step) {
          const int v = step % kVectors;
          // An escaped point grows to infinity and then to NaN, and is never inside again.
          count[v] = x[v] * x[v] + y[v] * y[v] <= 4 ? count[v] + 1 : count[v];
          const Floats next = x[v] * x[v] - y[v] * y[v] + cx[v];
          y[v] = 2 * x[v] * y[v] + cy;
          x[v] = next;
        }
        if (!any((count[0] == done + kSteps) | (count[1] == done + kSteps))) break;
      }
      for (int v = 0; v < kVectors; ++v) store(counts + row * width + left + v * kWidth, count[v]);
    }
  }
}
