// Quantises two matrices to NVFP4 and multiplies them. It needs a Blackwell card.
#include <cuda_runtime_api.h>
#include <lowbit/fp4_gemm.h>

#include <cstdio>

using namespace lowbit::fp4_gemm;

float* allocate(size_t bytes) {
  void* data = nullptr;
  if (bytes > 0 && cudaMallocManaged(&data, bytes) != cudaSuccess) throw std::bad_alloc();
  return static_cast<float*>(data);
}

int main() try {
  const int rows[] = {24, 40}, m = rows[0], n = rows[1], k = 96;  // The input, then the weights.
  const auto type = FP4GemmType::W4A4_NVFP4_NVFP4;
  const auto runner = Fp4GemmBackendFactory::createRunner<float>(
      type, Fp4GemmBackendFactory::getRecommendedBackend(type));
  float *q[2], *sf[2], *g = allocate(3 * sizeof(float)), *d = allocate(m * n * sizeof(float));
  for (int i = 0; i < 2; ++i) {
    float* x = allocate(rows[i] * k * sizeof(float));
    for (int j = 0; j < rows[i] * k; ++j) x[j] = j % 4 + i;  // 0 1 2 3 ..., and 1 2 3 4 ...
    q[i] = allocate(value_bytes(Format::NVFP4, rows[i], k));
    sf[i] = allocate(scale_bytes(Format::NVFP4, rows[i], k));
    compute_global_scale(&g[i], {x, rows[i], k});
    quantize(Format::NVFP4, q[i], sf[i], {x, rows[i], k}, &g[i]);
  }
  compute_alpha(&g[2], &g[0], &g[1]);
  const size_t bytes = runner->getWorkspaceSize(m, n, k, 1);
  runner->gemm(d, q[0], q[1], sf[0], sf[1], &g[2], m, n, k, 1, {}, allocate(bytes), bytes, nullptr);
  if (cudaDeviceSynchronize() != cudaSuccess) throw std::runtime_error("the GEMM failed");
  std::printf("%s: D[0,0] = %g, and unquantised 480\n", name_of(runner->getBackendType()), d[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "fp4_gemm: %s\n", error.what());
  return 1;
}
