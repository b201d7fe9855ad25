// The few rows that a row needs stay in the cache, so no kernel gains from blocking.

#include <algorithm>

extern "C" void stencil(const float* in, float* out, int width, int height) {
#pragma omp parallel for
  for (int y = 1; y < height - 1; ++y) {
#pragma omp simd
    for (int i = y * width + 1; i < (y + 1) * width - 1; ++i) {
      out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
    }
  }
}

extern "C" void convolution(const float* in, const float* weights, float* out, int width,
                            int height) {
#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    float taps[25];
    std::copy_n(weights, 25, taps);
    const float* rows[5];
    for (int dy = 0; dy < 5; ++dy) rows[dy] = in + std::clamp(y + dy - 2, 0, height - 1) * width;
    const auto weigh = [&](auto column) {
      float sum = 0;
#pragma GCC unroll 25
      for (int tap = 0; tap < 25; ++tap) sum += taps[tap] * rows[tap / 5][column(tap % 5 - 2)];
      return sum;
    };
    float* row = out + y * width;
#pragma GCC ivdep
    for (int x = 2; x < width - 2; ++x) row[x] = weigh([x](int dx) { return x + dx; });
    for (const int x : {0, 1, width - 2, width - 1}) {
      row[x] = weigh([=](int dx) { return std::clamp(x + dx, 0, width - 1); });
    }
  }
}

extern "C" void diffuse_halo(const float* in, float* out, float rate, int width, int height) {
#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    const float* row = in + y * width;
    const float* above = y > 0 ? row - width : row;
    const float* below = y < height - 1 ? row + width : row;
    float* result = out + y * width;
    const auto update = [=](int left, int x, int right) {
      result[x] = row[x] + rate * (row[left] + row[right] + above[x] + below[x] - 4 * row[x]);
    };
    update(0, 0, 1);
#pragma omp simd
    for (int x = 1; x < width - 1; ++x) update(x - 1, x, x + 1);
    update(width - 2, width - 1, width - 1);
  }
}
