// Calls into each library, and prints what they say of the machine and of themselves.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvml.h>
#include <stdio.h>

int main(void) {
  int by_driver = 0;
  int by_runtime = 0;
  unsigned by_nvml = 0;
  cublasHandle_t blas = NULL;
  cublasLtHandle_t blas_lt = NULL;
  if (cuInit(0) || cuDeviceGetCount(&by_driver) || cudaGetDeviceCount(&by_runtime) || nvmlInit() ||
      nvmlDeviceGetCount(&by_nvml) || cublasCreate(&blas) || cublasLtCreate(&blas_lt)) {
    return 1;
  }
  printf("%d %d %u %zu\n", by_driver, by_runtime, by_nvml, cublasLtGetVersion() / 10000);
  return 0;
}
