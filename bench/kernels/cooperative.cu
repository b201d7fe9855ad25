#include <cooperative_groups.h>

// Jacobi steps on a line with fixed ends, from one array to the other and back, in one launch.
extern "C" __global__ void jacobi_grid_sync(float* current, float* next, int steps, int n) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int step = 0; step < steps; ++step) {
    for (int i = grid.thread_rank() + 1; i < n - 1; i += grid.size()) {
      next[i] = 0.5F * (current[i - 1] + current[i + 1]);
    }
    grid.sync();
    float* written = next;
    next = current;
    current = written;
  }
}
