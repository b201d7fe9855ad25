// Square matrices, with one thread for each element of the product.

// n is a multiple of the tile.
template <int Tile, class Index>
__device__ void multiply(const float* a, const float* b, float* c, int n, float (*a_tile)[Tile],
                         float (*b_tile)[Tile], Index tx, Index ty) {
  int row = blockIdx.y * Tile + ty;
  int column = blockIdx.x * Tile + tx;
  float sum = 0;
  for (int start = 0; start < n; start += Tile) {
    a_tile[ty][tx] = a[row * n + start + tx];
    b_tile[ty][tx] = b[(start + ty) * n + column];
    __syncthreads();
    for (int k = 0; k < Tile; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

extern "C" __global__ void matmul16(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  multiply<16, int>(a, b, c, n, a_tile, b_tile, threadIdx.x, threadIdx.y);
}

extern "C" __global__ void matmul_flat_unsigned(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  unsigned t = threadIdx.x;
  multiply<16>(a, b, c, n, a_tile, b_tile, t % 16, t / 16);
}

extern "C" __global__ void matmul_flat_signed(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int t = threadIdx.x;
  multiply<16>(a, b, c, n, a_tile, b_tile, t % 16, t / 16);
}

// x runs down the columns.
extern "C" __global__ void matmul_swapped(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  multiply<16, int>(a, b, c, n, a_tile, b_tile, threadIdx.y, threadIdx.x);
}

extern "C" __global__ void matmul32(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[32][32], b_tile[32][32];
  multiply<32, int>(a, b, c, n, a_tile, b_tile, threadIdx.x, threadIdx.y);
}

// For any n: the tiles are padded with zeros.
extern "C" __global__ void matmul10(const float* a, const float* b, float* c, int n) {
  constexpr int kTile = 10;
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int row = blockIdx.y * kTile + ty;
  int column = blockIdx.x * kTile + tx;
  float sum = 0;
  for (int start = 0; start < n; start += kTile) {
    a_tile[ty][tx] = row < n && start + tx < n ? a[row * n + start + tx] : 0;
    b_tile[ty][tx] = column < n && start + ty < n ? b[(start + ty) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

extern "C" __global__ void matmul_naive(const float* a, const float* b, float* c, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}
