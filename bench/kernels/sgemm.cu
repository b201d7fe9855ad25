// Square matrices, with a tile of the product in each thread's registers. n is a multiple of 128.

// A flat block of 256 threads computes 128 x 128. Each thread has 8 x 8 adjacent elements.
extern "C" __global__ void sgemm_8x8(const float* __restrict__ a, const float* __restrict__ b,
                                     float* __restrict__ c, int n) {
  constexpr int kTile = 128;
  constexpr int kDepth = 8;
  constexpr int kEach = 8;
  __shared__ float a_tile[kDepth][kTile];
  __shared__ __align__(16) float b_tile[kDepth][kTile];
  unsigned t = threadIdx.x;
  unsigned top = t / 16 * kEach;
  unsigned left = t % 16 * kEach;
  unsigned a_row = t / 2;
  unsigned a_column = t % 2 * 4;
  unsigned b_row = t / 32;
  unsigned b_column = t % 32 * 4;
  a += blockIdx.y * kTile * n;
  b += blockIdx.x * kTile;
  c += blockIdx.y * kTile * n + blockIdx.x * kTile;

  float sums[kEach][kEach] = {};
  for (int start = 0; start < n; start += kDepth) {
    float4 four = *reinterpret_cast<const float4*>(&a[a_row * n + start + a_column]);
    a_tile[a_column][a_row] = four.x;
    a_tile[a_column + 1][a_row] = four.y;
    a_tile[a_column + 2][a_row] = four.z;
    a_tile[a_column + 3][a_row] = four.w;
    *reinterpret_cast<float4*>(&b_tile[b_row][b_column]) =
        *reinterpret_cast<const float4*>(&b[(start + b_row) * n + b_column]);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      float down[kEach];
      float across[kEach];
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        down[i] = a_tile[k][top + i];
        across[i] = b_tile[k][left + i];
      }
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
#pragma unroll
        for (int j = 0; j < kEach; ++j) sums[i][j] += down[i] * across[j];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
#pragma unroll
    for (int j = 0; j < kEach; ++j) c[(top + i) * n + left + j] = sums[i][j];
  }
}

// A block of 16 x 16 threads computes 64 x 64. Each thread has 4 x 4 elements, 16 apart.
extern "C" __global__ void sgemm_4x4(const float* a, const float* b, float* c, int n) {
  constexpr int kSide = 16;
  constexpr int kEach = 4;
  constexpr int kTile = kSide * kEach;
  __shared__ float a_tile[kTile][kSide + 1];
  __shared__ float b_tile[kSide][kTile];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int row = blockIdx.y * kTile + ty;
  int column = blockIdx.x * kTile + tx;

  float sums[kEach][kEach] = {};
  for (int start = 0; start < n; start += kSide) {
#pragma unroll
    for (int i = 0; i < kTile; i += kSide) {
      a_tile[ty + i][tx] = a[(row + i) * n + start + tx];
      b_tile[ty][tx + i] = b[(start + ty) * n + column + i];
    }
    __syncthreads();
    for (int k = 0; k < kSide; ++k) {
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
#pragma unroll
        for (int j = 0; j < kEach; ++j) {
          sums[i][j] += a_tile[ty + i * kSide][k] * b_tile[k][tx + j * kSide];
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
#pragma unroll
    for (int j = 0; j < kEach; ++j) c[(row + i * kSide) * n + column + j * kSide] = sums[i][j];
  }
}
