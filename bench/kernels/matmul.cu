// n is a multiple of the tile.
template <int Tile>
__device__ void multiply(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[Tile][Tile];
  __shared__ float b_tile[Tile][Tile];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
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
  multiply<16>(a, b, c, n);
}

extern "C" __global__ void matmul32(const float* a, const float* b, float* c, int n) {
  multiply<32>(a, b, c, n);
}
