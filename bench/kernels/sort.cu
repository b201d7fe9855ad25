// Sorts each block's keys, one for each thread. n fills whole blocks.
extern "C" __global__ void bitonic_sort(const int* in, int* out, int n) {
  constexpr int kBlock = 256;
  __shared__ int keys[kBlock];
  if (blockIdx.x * kBlock >= n) return;
  unsigned t = threadIdx.x;
  keys[t] = in[blockIdx.x * kBlock + t];
  __syncthreads();
  for (unsigned size = 2; size <= kBlock; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      unsigned partner = t ^ stride;
      if (partner > t) {
        int mine = keys[t];
        int other = keys[partner];
        if ((mine > other) == ((t & size) == 0)) {
          keys[t] = other;
          keys[partner] = mine;
        }
      }
      __syncthreads();
    }
  }
  out[blockIdx.x * kBlock + t] = keys[t];
}

// The 8 least values of each column, in order, by insertion into a local array.
extern "C" __global__ void top_k(const float* in, float* out, int rows, int columns) {
  constexpr int kKept = 8;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns) return;
  float least[kKept];
  int count = 0;
  for (int row = 0; row < rows; ++row) {
    float value = in[row * columns + column];
    if (count == kKept && value >= least[kKept - 1]) continue;
    if (count < kKept) ++count;
    int i = count - 1;
    for (; i > 0 && least[i - 1] > value; --i) least[i] = least[i - 1];
    least[i] = value;
  }
  for (int i = 0; i < count; ++i) out[i * columns + column] = least[i];
}
