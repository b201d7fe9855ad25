// Times API calls that do almost no work. Each line of output has a name, a tab and the
// nanoseconds per call.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include SOFTWARP_STUB_HEADER

extern "C" {
int through_stub();
[[gnu::visibility("hidden"), gnu::used]] int succeed() { return 0; }
}
asm("traced_stub bench, through_stub, succeed");

namespace {

template <class Call>
void measure(const char* name, Call call) {
  constexpr int kCalls = 20000;
  std::array<double, 9> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) {
      if (static_cast<int>(call()) == 0) continue;
      std::fprintf(stderr, "calls: %s failed\n", name);
      std::exit(1);
    }
    const std::chrono::duration<double, std::nano> all = std::chrono::steady_clock::now() - start;
    time = all.count() / kCalls;
  }
  std::ranges::sort(times);
  std::printf("%s\t%.2f\n", name, times[times.size() / 2]);
}

}  // namespace

int main() {
  int device = 0;
  float* matrix = nullptr;
  const float one = 1;
  cublasHandle_t handle = nullptr;
  if (cudaMalloc(reinterpret_cast<void**>(&matrix), 4) != cudaSuccess ||
      cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) {
    return 1;
  }
  measure("cudaGetDevice", [&] { return cudaGetDevice(&device); });
  measure("cudaMemcpyAsync",
          [&] { return cudaMemcpyAsync(matrix, &one, 0, cudaMemcpyHostToDevice, nullptr); });
  measure("cublasSgemm", [&] {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, 0, 1024, 1024, &one, matrix, 1024, matrix,
                       1024, &one, matrix, 1024);
  });
  int (*volatile function)() = succeed;
  measure("direct", [&] { return function(); });
  function = through_stub;
  measure("stub", [&] { return function(); });
}
