// A kernel that lacks a barrier. On a card it is right most of the time.
//   nvcc -lineinfo race.cu -o race && softwarp run --check ./race

__global__ void reverse(int* values) {
  __shared__ int copy[64];
  copy[threadIdx.x] = values[threadIdx.x];
  values[threadIdx.x] = copy[63 - threadIdx.x];
}

int main() {
  int* values = nullptr;
  cudaMalloc(&values, 64 * sizeof(int));
  cudaMemset(values, 0, 64 * sizeof(int));
  reverse<<<1, 64>>>(values);
  return cudaFree(values);
}
