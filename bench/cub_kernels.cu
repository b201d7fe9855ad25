// Runs one of CUB's algorithms, whose large kernel is the last one launched, and checks the result.
//
//   cub_kernels sort        the radix sort of pairs, which ends with its onesweep kernel
//   cub_kernels variance    a segmented reduction by Welford's method, as in torch.var

#include <algorithm>
#include <cmath>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "program.h"

namespace {

void sort() {
  constexpr int kCount = 100'000;  // Few keys would go to a single block, and another kernel.
  auto* keys = allocate<unsigned>(2 * kCount);
  auto* values = allocate<int>(2 * kCount);
  std::generate_n(keys, kCount, std::mt19937());
  std::iota(values, values + kCount, 0);
  std::vector<int> order(values, values + kCount);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  run_cub([&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys + kCount, values,
                                           values + kCount, kCount);
  });
  for (int i = 0; i < kCount; ++i) {
    require(values[kCount + i] == order[i] && keys[kCount + i] == keys[order[i]],
            "the sort is wrong");
  }
}

struct Moments {
  float count, mean, squares;  // The squares are of the deviations from the mean.
};

struct Merge {
  __host__ __device__ Moments operator()(Moments a, Moments b) const {
    if (a.count == 0) return b;
    const float count = a.count + b.count;
    const float delta = b.mean - a.mean;
    const float share = b.count / count;
    return {count, a.mean + delta * share, a.squares + b.squares + delta * delta * a.count * share};
  }
};

void variance() {
  constexpr int kRows = 8;
  constexpr int kColumns = 10'000;
  auto* in = allocate<Moments>(kRows * kColumns);
  auto* out = allocate<Moments>(kRows);
  auto* starts = allocate<int>(kRows + 1);
  for (int i = 0; i < kRows * kColumns; ++i) in[i] = {1, static_cast<float>(i), 0};
  for (int row = 0; row <= kRows; ++row) starts[row] = row * kColumns;
  run_cub([&](void* scratch, size_t& bytes) {
    return cub::DeviceSegmentedReduce::Reduce(scratch, bytes, in, out, kRows, starts, starts + 1,
                                              Merge(), Moments());
  });
  const double expected = (1.0 * kColumns * kColumns - 1) / 12;  // Of consecutive integers.
  for (int row = 0; row < kRows; ++row) {
    require(std::abs(out[row].squares / kColumns / expected - 1) < 1e-4, "a variance is wrong");
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc == 2 ? argv[1] : "";
  require(name == "sort" || name == "variance", "usage: cub_kernels sort|variance");
  name == "sort" ? sort() : variance();
}
