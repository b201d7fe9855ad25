#include <cmath>

extern "C" void reduce_shuffle(const float* a, const float* b, float* total, int n) {
  float sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; ++i) sum += a[i] * b[i];
  *total = sum;
}

extern "C" void layer_norm(const float* in, const float* weight, const float* bias, float* out,
                           int rows, int columns) {
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    const float* __restrict x = in + row * columns;
    float* __restrict y = out + row * columns;
    float sum = 0;
    for (int i = 0; i < columns; ++i) sum += x[i];
    const float mean = sum / columns;
    float squares = 0;
    for (int i = 0; i < columns; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const float scale = 1 / std::sqrt(squares / columns + 1e-5F);
    for (int i = 0; i < columns; ++i) y[i] = (x[i] - mean) * scale * weight[i] + bias[i];
  }
}
