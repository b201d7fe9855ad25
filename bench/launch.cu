// What a launch costs. Prints a line for each case: its name, a tab, and microseconds a launch.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

__global__ void empty() {}

__global__ void count(int* counters) { ++counters[blockIdx.x * blockDim.x + threadIdx.x]; }

void require(bool condition, const char* message) {
  if (condition) return;
  std::fprintf(stderr, "launch: %s\n", message);
  std::exit(1);
}

void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

constexpr int kRounds = 15;

/// Prints the median of rounds of `launches` launches, each of which ends with all work done.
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
  std::printf("%s, %s\t%.2f\n", name, wait_for_each ? "synchronised" : "back to back",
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
    measure("empty, 1 thread", 5000, wait_for_each, [] { empty<<<1, 1>>>(); });
    measure("empty, 8 blocks of 256", 5000, wait_for_each, [] { empty<<<8, 256>>>(); });
    measure("empty, 1 block of 1024", 5000, wait_for_each, [] { empty<<<1, 1024>>>(); });
    measure_counting("increment, 16 blocks of 256", 16, 1000, wait_for_each);
    measure_counting("increment, 256 blocks of 256", 256, 200, wait_for_each);
  }
}
