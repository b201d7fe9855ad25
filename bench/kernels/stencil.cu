template <class Index>
__device__ void average(const float* in, float* out, Index x, Index y, Index width, Index height) {
  if (x > 0 && x < width - 1 && y > 0 && y < height - 1) {
    Index i = y * width + x;
    out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
  }
}

extern "C" __global__ void stencil(const float* in, float* out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  average(in, out, x, y, width, height);
}

extern "C" __global__ void stencil_unsigned(const float* in, float* out, unsigned width,
                                            unsigned height) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  average(in, out, x, y, width, height);
}

extern "C" __global__ void stencil_size_t(const float* in, float* out, int width, int height) {
  size_t x = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  size_t y = static_cast<size_t>(blockIdx.y) * blockDim.y + threadIdx.y;
  average<size_t>(in, out, x, y, width, height);
}

extern "C" __global__ void stencil_flat(const float* in, float* out, int width, int height) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  average(in, out, i % width, i / width, width, height);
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

// A block of 18 x 18 threads loads a tile with its halo, clamped at the edges. The inner 16 x 16
// compute.
extern "C" __global__ void diffuse_halo(const float* in, float* out, float rate, int width,
                                        int height) {
  constexpr int kTile = 16;
  __shared__ float tile[kTile + 2][kTile + 2];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int x = blockIdx.x * kTile + tx - 1;
  int y = blockIdx.y * kTile + ty - 1;
  tile[ty][tx] = in[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  __syncthreads();
  if (tx >= 1 && tx <= kTile && ty >= 1 && ty <= kTile && x < width && y < height) {
    float around = tile[ty][tx - 1] + tile[ty][tx + 1] + tile[ty - 1][tx] + tile[ty + 1][tx];
    out[y * width + x] = tile[ty][tx] + rate * (around - 4 * tile[ty][tx]);
  }
}
