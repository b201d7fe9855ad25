// Images of bytes.

// From interleaved RGB, with the weights of ITU-R BT.601 in 256ths.
extern "C" __global__ void grayscale(const unsigned char* rgb, unsigned char* gray, int width,
                                     int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) {
    int i = y * width + x;
    gray[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
  }
}

// A 3 x 3 binomial filter, clamped at the edges. The block loads its tile and the halo in a loop.
extern "C" __global__ void blur_halo(const unsigned char* in, unsigned char* out, int width,
                                     int height) {
  constexpr int kTile = 16;
  constexpr int kPadded = kTile + 2;
  __shared__ unsigned char tile[kPadded][kPadded];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int left = blockIdx.x * kTile;
  int top = blockIdx.y * kTile;
  for (int i = ty * kTile + tx; i < kPadded * kPadded; i += kTile * kTile) {
    int row = min(max(top + i / kPadded - 1, 0), height - 1);
    int column = min(max(left + i % kPadded - 1, 0), width - 1);
    tile[i / kPadded][i % kPadded] = in[row * width + column];
  }
  __syncthreads();
  if (left + tx >= width || top + ty >= height) return;
  const int weights[3] = {1, 2, 1};
  int sum = 0;
  for (int dy = 0; dy < 3; ++dy) {
    for (int dx = 0; dx < 3; ++dx) sum += weights[dy] * weights[dx] * tile[ty + dy][tx + dx];
  }
  out[(top + ty) * width + left + tx] = (sum + 8) / 16;
}

// Conway's game of life on a torus.
extern "C" __global__ void life(const unsigned char* in, unsigned char* out, unsigned width,
                                unsigned height) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  unsigned left = x == 0 ? width - 1 : x - 1;
  unsigned right = x == width - 1 ? 0 : x + 1;
  unsigned row = y * width;
  unsigned above = (y == 0 ? height - 1 : y - 1) * width;
  unsigned below = (y == height - 1 ? 0 : y + 1) * width;
  int alive = in[above + left] + in[above + x] + in[above + right] + in[row + left] +
              in[row + right] + in[below + left] + in[below + x] + in[below + right];
  out[row + x] = alive == 3 || (alive == 2 && in[row + x]);
}
