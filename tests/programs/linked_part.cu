// The other half of linked.cu.

extern __constant__ int factor;
__device__ int main_transform(int x);

__device__ int part_calls = 0;

static __device__ __noinline__ int offset(int x) { return x - 1; }

__device__ int part_transform(int x) {
  atomicAdd(&part_calls, 1);
  return offset(factor * x);
}

__global__ void call_back(int* results) {
  results[threadIdx.x] = main_transform(part_transform(threadIdx.x));
}

void launch_part(int* results, int count) { call_back<<<1, count>>>(results); }
