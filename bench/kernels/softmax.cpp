#include <algorithm>
#include <cmath>

extern "C" void softmax(const float* in, float* out, int rows, int columns) {
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    const float* __restrict x = in + row * columns;
    float* __restrict y = out + row * columns;
    float peak = x[0];
    for (int i = 0; i < columns; ++i) peak = std::max(peak, x[i]);
    float sum = 0;
    for (int i = 0; i < columns; ++i) {
      y[i] = std::exp(x[i] - peak);
      sum += y[i];
    }
    const float scale = 1 / sum;
    for (int i = 0; i < columns; ++i) y[i] *= scale;
  }
}
