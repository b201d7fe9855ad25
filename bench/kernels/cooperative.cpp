#include <utility>

extern "C" void jacobi_grid_sync(float* current, float* next, int steps, int n) {
#pragma omp parallel firstprivate(current, next)
  for (int step = 0; step < steps; ++step) {
#pragma omp for simd
    for (int i = 1; i < n - 1; ++i) next[i] = 0.5F * (current[i - 1] + current[i + 1]);
    std::swap(current, next);
  }
}
