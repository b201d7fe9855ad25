// Built with --default-stream per-thread.

#include <thread>

#include "check.cuh"

__global__ void wait_for(const volatile int* flag, int* result) {
  while (*flag == 0) {
  }
  *result = *flag + 1;
}

__global__ void set_value(volatile int* where, int value) { *where = value; }

// On the legacy default stream the second kernel would queue behind the first, for ever.
CASE(each_thread_has_a_default_stream_of_its_own) {
  const DeviceArray<int> flag(1);
  const DeviceArray<int> result(1);
  // Loading a kernel may wait for those that run, so this one is loaded first.
  set_value<<<1, 1>>>(flag.data(), 0);
  CUDA(cudaDeviceSynchronize());

  wait_for<<<1, 1>>>(flag.data(), result.data());
  EXPECT(cudaStreamQuery(nullptr) == cudaErrorNotReady);
  std::thread([&] {
    set_value<<<1, 1>>>(flag.data(), 41);
    CUDA(cudaStreamSynchronize(nullptr));
  }).join();
  EXPECT(result.read()[0] == 42);
}

int main(int argc, char** argv) { return run_case(argc, argv); }
