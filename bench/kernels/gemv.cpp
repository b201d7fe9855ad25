#include <cstdint>

/// Four rows at a time share the loads of x, and hide the additions' latency.
extern "C" void gemv(const float* matrix, const float* x, float* y, int rows, int columns) {
  constexpr int kRows = 4;
#pragma omp parallel for
  for (int top = 0; top < rows; top += kRows) {
    float sums[kRows] = {};
    for (int i = 0; i < columns; ++i) {
      for (int row = 0; row < kRows; ++row) sums[row] += matrix[(top + row) * columns + i] * x[i];
    }
    for (int row = 0; row < kRows; ++row) y[top + row] = sums[row];
  }
}

extern "C" void gemv_dp4a(const int8_t* matrix, const int8_t* x, int* y, int rows, int words) {
  const int columns = 4 * words;
#pragma omp parallel for
  for (int row = 0; row < rows; ++row) {
    int sum = 0;
    for (int i = 0; i < columns; ++i) sum += matrix[row * columns + i] * x[i];
    y[row] = sum;
  }
}
