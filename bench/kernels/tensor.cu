// Operators on NCHW tensors, which take a flat index apart by division.

// 2 x 2 windows with a stride of 2. The height and the width are the output's.
extern "C" __global__ void max_pool(const float* in, float* out, int planes, int height,
                                    int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= planes * height * width) return;
  int x = i % width;
  int y = i / width % height;
  int plane = i / width / height;
  float peak = -INFINITY;
  for (int dy = 0; dy < 2; ++dy) {
    for (int dx = 0; dx < 2; ++dx) {
      peak = fmaxf(peak, in[(plane * 2 * height + 2 * y + dy) * 2 * width + 2 * x + dx]);
    }
  }
  out[i] = peak;
}

extern "C" __global__ void bias_relu(const float* in, const float* bias, float* out, long channels,
                                     long pixels, long n) {
  long stride = static_cast<long>(gridDim.x) * blockDim.x;
  for (long i = static_cast<long>(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
    out[i] = fmaxf(in[i] + bias[i / pixels % channels], 0.0F);
  }
}
