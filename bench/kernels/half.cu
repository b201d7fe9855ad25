#include <cuda_fp16.h>

// y = a x + y, on n pairs.
extern "C" __global__ void axpy_half2(float a, const half2* x, half2* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = __hfma2(__float2half2_rn(a), x[i], y[i]);
}
