// Times kernel launches. Each line of output has a case, its mode and the microseconds per launch,
// separated by tabs.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "program.h"

namespace {

__global__ void empty() {}

__global__ void count(int* counters) { ++counters[blockIdx.x * blockDim.x + threadIdx.x]; }

constexpr int kRounds = 15;

/// Prints the median round. A round is `launches` launches and a wait for all of them.
template <class Launch>
void measure(const char* name, int launches, bool wait_for_each, Launch launch) {
  std::vector<double> times;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) {
      launch();
      if (wait_for_each) check(cudaDeviceSynchronize());
    }
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    times.push_back(time.count() / launches);
  }
  std::sort(times.begin(), times.end());
  std::printf("%s\t%s\t%.2f\n", name, wait_for_each ? "Synchronised" : "Back to back",
              times[kRounds / 2]);
}

void measure_counting(const char* name, int blocks, int launches, bool wait_for_each) {
  std::vector<int> counts(blocks * 256);
  const size_t bytes = counts.size() * sizeof(int);
  int* counters = nullptr;
  check(cudaMalloc(&counters, bytes));
  check(cudaMemset(counters, 0, bytes));
  measure(name, launches, wait_for_each, [&] { count<<<blocks, 256>>>(counters); });
  check(cudaMemcpy(counts.data(), counters, bytes, cudaMemcpyDeviceToHost));
  for (const int n : counts) require(n == kRounds * launches, "a launch was lost");
  check(cudaFree(counters));
}

}  // namespace

int main() {
  for (const bool wait_for_each : {false, true}) {
    measure("Empty, 1x1", 5000, wait_for_each, [] { empty<<<1, 1>>>(); });
    measure("Empty, 8x256", 5000, wait_for_each, [] { empty<<<8, 256>>>(); });
    measure("Empty, 1x1024", 5000, wait_for_each, [] { empty<<<1, 1024>>>(); });
    measure_counting("Increment, 16x256", 16, 1000, wait_for_each);
    measure_counting("Increment, 256x256", 256, 200, wait_for_each);
  }
}
