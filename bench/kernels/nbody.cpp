#include <cmath>
#include <vector>

struct Body {
  float x, y, z, mass;
};

extern "C" void nbody(const Body* bodies, Body* accelerations, float softening, int n) {
  // One array for each field, so that the inner loop reads whole vectors.
  std::vector<float> fields(4 * n);
  float* x = fields.data();
  float* y = x + n;
  float* z = y + n;
  float* mass = z + n;
  for (int i = 0; i < n; ++i) {
    x[i] = bodies[i].x;
    y[i] = bodies[i].y;
    z[i] = bodies[i].z;
    mass[i] = bodies[i].mass;
  }
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    Body sum = {};
    for (int j = 0; j < n; ++j) {
      const float dx = x[j] - x[i];
      const float dy = y[j] - y[i];
      const float dz = z[j] - z[i];
      const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + softening);
      const float pull = mass[j] * inverse * inverse * inverse;
      sum.x += dx * pull;
      sum.y += dy * pull;
      sum.z += dz * pull;
    }
    accelerations[i] = sum;
  }
}
