// A minimal CUDA program: allocate, launch, copy back, check.

__global__ void set_value(int* where, int value) { *where = value; }

int main() {
  int* where = nullptr;
  int value = 0;
  cudaMalloc(&where, sizeof value);
  set_value<<<1, 1>>>(where, 7);
  cudaMemcpy(&value, where, sizeof value, cudaMemcpyDeviceToHost);
  return cudaFree(where) == cudaSuccess && value == 7 ? 0 : 1;
}
