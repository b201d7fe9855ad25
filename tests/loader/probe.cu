// Prints the number of cards that a constructor saw, the runtime's major version, a property that
// lies at another offset in each, and a result of two launches.
#include <cstdio>

__device__ int triple(int value);

__global__ void compute(int* value) { *value = triple(*value); }

#ifndef __CUDACC_RDC__
#include "triple.cu"
#endif

static const int kCards = [] {
  int count = 0;
  cudaGetDeviceCount(&count);
  return count;
}();

// Its name starts like the API's, but it is the program's own.
extern "C" int cudaFirstValue() { return 5; }

extern "C" int probe() {
  int* value = nullptr;
  if (cudaMallocManaged(&value, sizeof(int)) != cudaSuccess) return 1;
  *value = cudaFirstValue();
  compute<<<1, 1>>>(value);
  void* arguments[] = {&value};
  cudaLaunchKernel(compute, 1, 1, arguments);  // What nvcc 12 makes of the line above.
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;

  int version = 0;
  cudaDeviceProp properties{};
  cudaRuntimeGetVersion(&version);
  cudaGetDeviceProperties(&properties, 0);
  std::printf("%d %d %d %d\n", kCards, version / 1000, properties.multiProcessorCount, *value);
  return std::fflush(stdout);
}

int main() { return probe(); }
