// Relocatable device code: this file and linked_part.cu reach into each other.

#include "check.cuh"

extern __device__ int part_calls;
__device__ int part_transform(int x);
void launch_part(int* results, int count);

__constant__ int factor = 5;

// The other file has a function of the same name.
static __device__ __noinline__ int offset(int x) { return x + 1000; }

__device__ int main_transform(int x) { return offset(x); }

__global__ void call_across(int* results) {
  results[threadIdx.x] = part_transform(offset(threadIdx.x));
}

CASE(functions_and_variables_across_files) {
  const DeviceArray<int> results(50);
  call_across<<<1, 50>>>(results.data());
  EXPECT(results.read() == tabulate(50, [](int i) { return 5 * (i + 1000) - 1; }));

  const int changed = 9;
  CUDA(cudaMemcpyToSymbol(factor, &changed, sizeof changed));
  launch_part(results.data(), 50);
  EXPECT(results.read() == tabulate(50, [](int i) { return 9 * i - 1 + 1000; }));

  int calls = 0;
  CUDA(cudaMemcpyFromSymbol(&calls, part_calls, sizeof calls));
  EXPECT(calls == 100);
}

int main(int argc, char** argv) { return run_case(argc, argv); }
