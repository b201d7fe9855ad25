extern "C" __global__ void stencil(const float* in, float* out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < width - 1 && y > 0 && y < height - 1) {
    int i = y * width + x;
    out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
  }
}

// 5 x 5, with coordinates clamped at the edges.
extern "C" __global__ void convolution(const float* __restrict__ in,
                                       const float* __restrict__ weights, float* __restrict__ out,
                                       int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy) {
    for (int dx = -2; dx <= 2; ++dx) {
      int row = min(max(y + dy, 0), height - 1);
      int column = min(max(x + dx, 0), width - 1);
      sum += weights[(dy + 2) * 5 + dx + 2] * in[row * width + column];
    }
  }
  out[y * width + x] = sum;
}
