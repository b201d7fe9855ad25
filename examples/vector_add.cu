// An ordinary CUDA program: nothing in it knows about Softwarp.
//
//   nvcc vector_add.cu -o vector_add && softwarp run ./vector_add

#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void vector_add(const float* a, const float* b, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main() {
  constexpr int kCount = 1000000;
  constexpr int kBlock = 256;
  constexpr size_t kBytes = kCount * sizeof(float);

  std::vector<float> a(kCount);
  std::vector<float> b(kCount);
  for (int i = 0; i < kCount; ++i) {
    a[i] = 0.1F * static_cast<float>(i);
    b[i] = 1.0F / static_cast<float>(i + 1);
  }

  float* device_a = nullptr;
  float* device_b = nullptr;
  float* device_sum = nullptr;
  check(cudaMalloc(&device_a, kBytes));
  check(cudaMalloc(&device_b, kBytes));
  check(cudaMalloc(&device_sum, kBytes));
  check(cudaMemcpy(device_a, a.data(), kBytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(device_b, b.data(), kBytes, cudaMemcpyHostToDevice));

  vector_add<<<(kCount + kBlock - 1) / kBlock, kBlock>>>(device_a, device_b, device_sum, kCount);
  check(cudaGetLastError());

  std::vector<float> sum(kCount);
  check(cudaMemcpy(sum.data(), device_sum, kBytes, cudaMemcpyDeviceToHost));
  check(cudaFree(device_a));
  check(cudaFree(device_b));
  check(cudaFree(device_sum));

  int right = 0;
  for (int i = 0; i < kCount; ++i) right += sum[i] == a[i] + b[i] ? 1 : 0;

  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0));
  std::printf("%s: %d of %d sums are right\n", properties.name, right, kCount);
  return right == kCount ? 0 : 1;
}
