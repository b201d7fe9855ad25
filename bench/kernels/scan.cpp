#include <utility>

#include "vector.h"

namespace {

template <int Offset = 1, int... Lanes>
Ints scan_lanes(Ints sums, std::integer_sequence<int, Lanes...> lanes) {
  if constexpr (Offset < kWidth) {
    sums += __builtin_shufflevector(Ints{}, sums, (kWidth + Lanes - Offset)...);
    return scan_lanes<2 * Offset>(sums, lanes);
  }
  return sums;
}

}  // namespace

/// n is a multiple of the segment.
extern "C" void scan(const int* in, int* out, int n) {
  constexpr int kSegment = 256;
#pragma omp parallel for
  for (int start = 0; start < n; start += kSegment) {
    int carry = 0;
    for (int i = start; i < start + kSegment; i += kWidth) {
      const Ints sums = scan_lanes(load<Ints>(in + i), std::make_integer_sequence<int, kWidth>());
      store(out + i, sums + carry);
      carry += sums[kWidth - 1];
    }
  }
}

/// Exclusive. n is a multiple of the segment.
extern "C" void scan_blelloch(const int* in, int* out, int n) {
  constexpr int kSegment = 512;
#pragma omp parallel for
  for (int start = 0; start < n; start += kSegment) {
    int carry = 0;
    for (int i = start; i < start + kSegment; i += kWidth) {
      const Ints values = load<Ints>(in + i);
      const Ints sums = scan_lanes(values, std::make_integer_sequence<int, kWidth>());
      store(out + i, sums - values + carry);
      carry += sums[kWidth - 1];
    }
  }
}
