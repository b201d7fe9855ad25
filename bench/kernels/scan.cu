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

// Blelloch's exclusive scan of each block's elements, two for each thread. n fills whole blocks.
extern "C" __global__ void scan_blelloch(const int* in, int* out, int n) {
  constexpr int kSegment = 2 * kBlock;
  __shared__ int sums[kSegment];
  int t = threadIdx.x;
  int start = blockIdx.x * kSegment;
  if (start >= n) return;
  sums[t] = in[start + t];
  sums[t + kBlock] = in[start + t + kBlock];
  for (int stride = 1; stride < kSegment; stride *= 2) {
    __syncthreads();
    int right = 2 * stride * (t + 1) - 1;
    if (right < kSegment) sums[right] += sums[right - stride];
  }
  if (t == 0) sums[kSegment - 1] = 0;
  for (int stride = kBlock; stride > 0; stride /= 2) {
    __syncthreads();
    int right = 2 * stride * (t + 1) - 1;
    if (right < kSegment) {
      int left = sums[right - stride];
      sums[right - stride] = sums[right];
      sums[right] += left;
    }
  }
  __syncthreads();
  out[start + t] = sums[t];
  out[start + t + kBlock] = sums[t + kBlock];
}
