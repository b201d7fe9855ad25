#include <algorithm>
#include <limits>
#include <utility>

#include "vector.h"

namespace {

constexpr int kSegment = 256;
constexpr int kVectors = kSegment / kWidth;

/// The bitonic network from the step that compares keys `Stride` apart, in runs of `Size`.
template <int Size = 2, int Stride = 1, int... Lanes>
[[gnu::always_inline]] inline void sort_network(Ints* keys,
                                                std::integer_sequence<int, Lanes...> lanes) {
#pragma GCC unroll 32
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (Stride < kWidth) {
      const Ints other = __builtin_shufflevector(keys[v], keys[v], (Lanes ^ Stride)...);
      const Ints low = minimum(keys[v], other);
      const Ints high = maximum(keys[v], other);
      const bool ascending = (v * kWidth & Size) == 0;
      keys[v] = __builtin_shufflevector(
          ascending ? low : high, ascending ? high : low,
          (((Lanes & Stride) == 0) == ((Lanes & Size) == 0) ? Lanes : kWidth + Lanes)...);
    } else if (const int partner = v ^ (Stride / kWidth); partner > v) {
      const Ints low = minimum(keys[v], keys[partner]);
      const Ints high = maximum(keys[v], keys[partner]);
      const bool ascending = (v * kWidth & Size) == 0;
      keys[v] = ascending ? low : high;
      keys[partner] = ascending ? high : low;
    }
  }
  if constexpr (Stride > 1) {
    sort_network<Size, Stride / 2>(keys, lanes);
  } else if constexpr (Size < kSegment) {
    sort_network<2 * Size, Size>(keys, lanes);
  }
}

}  // namespace

/// A sorting network in registers. n is a multiple of the segment.
extern "C" void bitonic_sort(const int* in, int* out, int n) {
#pragma omp parallel for
  for (int start = 0; start < n; start += kSegment) {
    Ints keys[kVectors];
    for (int v = 0; v < kVectors; ++v) keys[v] = load<Ints>(in + start + v * kWidth);
    sort_network(keys, std::make_integer_sequence<int, kWidth>());
    for (int v = 0; v < kVectors; ++v) store(out + start + v * kWidth, keys[v]);
  }
}

/// Insertion without branches, in strips of columns that stay in the cache. They fill the width.
extern "C" void top_k(const float* in, float* out, int rows, int columns) {
  constexpr int kKept = 8;
  constexpr int kStrip = 512;
#pragma omp parallel for
  for (int left = 0; left < columns; left += kStrip) {
    alignas(Floats) float least[kKept][kStrip];
    for (auto& rank : least) std::fill_n(rank, kStrip, std::numeric_limits<float>::max());
    for (int row = 0; row < rows; ++row) {
      for (int x = 0; x < kStrip; x += kWidth) {
        auto value = load<Floats>(in + row * columns + left + x);
        for (auto& rank : least) {
          const auto kept = load<Floats>(rank + x);
          store(rank + x, minimum(kept, value));
          value = maximum(kept, value);
        }
      }
    }
    for (int i = 0; i < kKept; ++i) std::copy_n(least[i], kStrip, out + i * columns + left);
  }
}
