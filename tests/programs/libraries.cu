// Thrust and CUB against the standard library. The inputs span many blocks, so that the scans and
// the radix sort have blocks wait for their predecessors.

#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>

#include "check.cuh"

constexpr int kCount = 100003;

CASE(thrust_sort) {
  auto expected = random_values<int>(kCount, ~0U);
  const DeviceArray<int> keys(expected);
  thrust::sort(thrust::device, keys.data(), keys.data() + kCount);
  std::sort(expected.begin(), expected.end());
  EXPECT(keys.read() == expected);
}

struct ByLastDigits {
  __host__ __device__ bool operator()(int a, int b) const { return a % 1000 < b % 1000; }
};

CASE(thrust_merge_sort) {
  auto expected = random_values<int>(kCount, 1 << 30);
  const DeviceArray<int> keys(expected);
  thrust::stable_sort(thrust::device, keys.data(), keys.data() + kCount, ByLastDigits());
  std::stable_sort(expected.begin(), expected.end(), ByLastDigits());
  EXPECT(keys.read() == expected);
}

CASE(thrust_scan_and_reduce) {
  auto expected = random_values<int>(kCount, 1000);
  const DeviceArray<int> values(expected);
  const int sum = thrust::reduce(thrust::device, values.data(), values.data() + kCount);
  thrust::inclusive_scan(thrust::device, values.data(), values.data() + kCount, values.data());
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  EXPECT(sum == expected.back());
  EXPECT(values.read() == expected);
}

/// Calls a CUB algorithm twice: to learn how much scratch memory it needs, and to run it.
template <class Algorithm>
void run_cub(Algorithm algorithm) {
  size_t bytes = 0;
  CUDA(algorithm(nullptr, bytes));
  const DeviceArray<char> scratch(bytes);
  CUDA(algorithm(scratch.data(), bytes));
}

CASE(cub_sort_pairs) {
  const auto keys = random_values<float>(kCount, 5000);
  auto order = tabulate(kCount, [](int i) { return i; });
  const DeviceArray<float> keys_in(keys);
  const DeviceArray<float> keys_out(kCount);
  const DeviceArray<int> order_in(order);
  const DeviceArray<int> order_out(kCount);
  run_cub([&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys_in.data(), keys_out.data(),
                                           order_in.data(), order_out.data(), kCount);
  });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  EXPECT(order_out.read() == order);
  EXPECT(keys_out.read() == tabulate(kCount, [&](int i) { return keys[order[i]]; }));
}

CASE(cub_scan_and_reduce) {
  const auto values = random_values<double>(kCount, 1 << 30);
  const DeviceArray<double> input(values);
  const DeviceArray<double> sums(kCount);
  const DeviceArray<double> largest(1);
  run_cub([&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, input.data(), sums.data(), kCount);
  });
  run_cub([&](void* scratch, size_t& bytes) {
    return cub::DeviceReduce::Max(scratch, bytes, input.data(), largest.data(), kCount);
  });
  std::vector<double> expected(kCount);
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), 0.0);
  EXPECT(sums.read() == expected);
  EXPECT(largest.read()[0] == *std::max_element(values.begin(), values.end()));
}

int main(int argc, char** argv) { return run_case(argc, argv); }
