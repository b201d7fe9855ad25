// Stores past an allocation from inlined functions, for a build that has only machine code.

#include <cuda_runtime.h>

__device__ __forceinline__ void put(int* to, int index, int value) {
  to[index] = value;  // put
}

__device__ __forceinline__ void put_twice(int* to, int index) {
  put(to, index, 1);
  put(to, 2 * index, 2);  // put_twice
}

__global__ void earlier(int* to, int index) {
  put(to, index, 3);  // earlier
}

__global__ void later(int* to, int index) {
  put(to, 0, index);
  put_twice(to, index);  // later
}

int main() {
  int* words = nullptr;
  cudaMalloc(&words, 10 * sizeof(int));
  earlier<<<1, 1>>>(words, 10);
  later<<<1, 1>>>(words, 6);
  cudaDeviceSynchronize();
  return cudaFree(words);
}
