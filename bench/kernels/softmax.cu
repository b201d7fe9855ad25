constexpr int kBlock = 256;

// One block for each row.
extern "C" __global__ void softmax(const float* in, float* out, int rows, int columns) {
  __shared__ float partial[kBlock];
  if (blockIdx.x >= rows) return;
  int t = threadIdx.x;
  const float* x = in + blockIdx.x * columns;
  float* y = out + blockIdx.x * columns;

  float peak = -INFINITY;
  for (int i = t; i < columns; i += blockDim.x) peak = fmaxf(peak, x[i]);
  partial[t] = peak;
  __syncthreads();
  for (int step = blockDim.x / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] = fmaxf(partial[t], partial[t + step]);
    __syncthreads();
  }
  peak = partial[0];
  __syncthreads();

  float sum = 0;
  for (int i = t; i < columns; i += blockDim.x) {
    float e = expf(x[i] - peak);
    y[i] = e;
    sum += e;
  }
  partial[t] = sum;
  __syncthreads();
  for (int step = blockDim.x / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] += partial[t + step];
    __syncthreads();
  }

  float scale = 1 / partial[0];
  for (int i = t; i < columns; i += blockDim.x) y[i] *= scale;
}
