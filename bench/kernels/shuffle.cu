// Reductions by warp shuffles.

__device__ float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) {
    value += __shfl_down_sync(0xffffffff, value, offset);
  }
  return value;
}

// A dot product.
extern "C" __global__ void reduce_shuffle(const float* a, const float* b, float* total, int n) {
  __shared__ float warp_sums[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int lane = threadIdx.x % 32;
  int warp = threadIdx.x / 32;
  float sum = warp_sum(i < n ? a[i] * b[i] : 0);
  if (lane == 0) warp_sums[warp] = sum;
  __syncthreads();
  if (warp == 0) {
    sum = warp_sum(lane < blockDim.x / 32 ? warp_sums[lane] : 0);
    if (lane == 0) atomicAdd(total, sum);
  }
}

// A row-major matrix times a vector, with one warp for each row.
extern "C" __global__ void gemv_warp(const float* matrix, const float* x, float* y, int rows,
                                     int columns) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  int lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int i = lane; i < columns; i += 32) sum += matrix[row * columns + i] * x[i];
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

// Every thread gets the sum.
__device__ float block_sum(float value, float* warp_sums) {
  value = warp_sum(value);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
  __syncthreads();
  float sum = 0;
  for (int warp = 0; warp < blockDim.x / 32; ++warp) sum += warp_sums[warp];
  __syncthreads();
  return sum;
}

// One block for each row.
extern "C" __global__ void layer_norm(const float* in, const float* weight, const float* bias,
                                      float* out, int rows, int columns) {
  __shared__ float warp_sums[32];
  if (blockIdx.x >= rows) return;
  const float* x = in + static_cast<size_t>(blockIdx.x) * columns;
  float* y = out + static_cast<size_t>(blockIdx.x) * columns;
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += x[i];
  float mean = block_sum(sum, warp_sums) / columns;
  float squares = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) squares += (x[i] - mean) * (x[i] - mean);
  float scale = rsqrtf(block_sum(squares, warp_sums) / columns + 1e-5F);
  for (int i = threadIdx.x; i < columns; i += blockDim.x) {
    y[i] = (x[i] - mean) * scale * weight[i] + bias[i];
  }
}
