// The three planes that a row needs stay in the cache, so neither kernel gains from blocking.

#include <algorithm>

namespace {

/// `wrap` brings a coordinate from just outside the cube into it.
template <class T, class Wrap>
[[gnu::always_inline]] inline void heat_plane(const T* in, T* out, T rate, int n, int z,
                                              Wrap wrap) {
  for (int y = 0; y < n; ++y) {
    const T* row = in + (z * n + y) * n;
    const T* south = in + (z * n + wrap(y - 1)) * n;
    const T* north = in + (z * n + wrap(y + 1)) * n;
    const T* down = in + (wrap(z - 1) * n + y) * n;
    const T* up = in + (wrap(z + 1) * n + y) * n;
    T* result = out + (z * n + y) * n;
    const auto update = [=](int west, int x, int east) {
      const T around = row[west] + row[east] + south[x] + north[x] + down[x] + up[x];
      result[x] = row[x] + rate * (around - 6 * row[x]);
    };
    update(wrap(-1), 0, 1);
#pragma omp simd
    for (int x = 1; x < n - 1; ++x) update(x - 1, x, x + 1);
    update(n - 2, n - 1, wrap(n));
  }
}

}  // namespace

extern "C" void heat3d_periodic(const double* in, double* out, double rate, int n) {
#pragma omp parallel for
  for (int z = 0; z < n; ++z) heat_plane(in, out, rate, n, z, [n](int i) { return (i + n) % n; });
}

extern "C" void heat3d_clamped(const float* in, float* out, float rate, int n) {
#pragma omp parallel for
  for (int z = 0; z < n; ++z) {
    heat_plane(in, out, rate, n, z, [n](int i) { return std::clamp(i, 0, n - 1); });
  }
}
