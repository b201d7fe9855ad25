constexpr int kBlock = 256;

// An inclusive Hillis-Steele scan of each block's elements.
extern "C" __global__ void scan(const int* in, int* out, int n) {
  __shared__ int sums[kBlock];
  int t = threadIdx.x;
  int i = blockIdx.x * blockDim.x + t;
  sums[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (int offset = 1; offset < blockDim.x; offset *= 2) {
    int earlier = t >= offset ? sums[t - offset] : 0;
    __syncthreads();
    sums[t] += earlier;
    __syncthreads();
  }
  if (i < n) out[i] = sums[t];
}
