constexpr int kBlock = 256;

extern "C" __global__ void reduce_tree(const int* in, int* total, int n) {
  __shared__ int partial[kBlock];
  unsigned t = threadIdx.x;
  int i = blockIdx.x * blockDim.x * 2 + t;
  int sum = i < n ? in[i] : 0;
  if (i + blockDim.x < n) sum += in[i + blockDim.x];
  partial[t] = sum;
  __syncthreads();
  for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] += partial[t + step];
    __syncthreads();
  }
  if (t == 0) atomicAdd(total, partial[0]);
}

extern "C" __global__ void sum_atomic(const float* in, float* total, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, in[i]);
}

// The rest are spellings of a tree that sums each block's elements.
__device__ void load_one_each(const float* in, float* partial, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? in[i] : 0;
  __syncthreads();
}

// The lower half adds the upper half.
extern "C" __global__ void sum_halving(const float* in, float* sums, int n) {
  __shared__ float partial[kBlock];
  unsigned t = threadIdx.x;
  load_one_each(in, partial, n);
  for (unsigned step = blockDim.x / 2; step > 0; step >>= 1) {
    if (t < step) partial[t] += partial[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

// The same, with the block size as a constant.
extern "C" __global__ void sum_unrolled(const float* in, float* sums, int n) {
  __shared__ float partial[kBlock];
  int t = threadIdx.x;
  load_one_each(in, partial, n);
#pragma unroll
  for (int step = kBlock / 2; step > 0; step /= 2) {
    if (t < step) partial[t] += partial[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

// Neighbours pair up, and ever sparser threads add them.
extern "C" __global__ void sum_modulo(const float* in, float* sums, int n) {
  __shared__ float partial[kBlock];
  unsigned t = threadIdx.x;
  load_one_each(in, partial, n);
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    if (t % (2 * step) == 0) partial[t] += partial[t + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

// Neighbours pair up, and the first threads add them.
extern "C" __global__ void sum_strided(const float* in, float* sums, int n) {
  __shared__ float partial[kBlock];
  int t = threadIdx.x;
  load_one_each(in, partial, n);
  for (int step = 1; step < blockDim.x; step *= 2) {
    int i = 2 * step * t;
    if (i < blockDim.x) partial[i] += partial[i + step];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}
