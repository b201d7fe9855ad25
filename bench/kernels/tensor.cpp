#include <algorithm>

extern "C" void max_pool(const float* in, float* out, int planes, int height, int width) {
#pragma omp parallel for
  for (int row = 0; row < planes * height; ++row) {
    const float* __restrict upper = in + row * 4 * width;
    const float* __restrict lower = upper + 2 * width;
    float* __restrict result = out + row * width;
    for (int x = 0; x < width; ++x) {
      result[x] = std::max(std::max(upper[2 * x], lower[2 * x]),
                           std::max(upper[2 * x + 1], lower[2 * x + 1]));
    }
  }
}

extern "C" void bias_relu(const float* in, const float* bias, float* out, long channels,
                          long pixels, long n) {
#pragma omp parallel for
  for (long plane = 0; plane < n / pixels; ++plane) {
    const float shift = bias[plane % channels];
    const float* __restrict x = in + plane * pixels;
    float* __restrict y = out + plane * pixels;
    for (long i = 0; i < pixels; ++i) y[i] = std::max(x[i] + shift, 0.0F);
  }
}
