#include <algorithm>
#include <utility>

#include "vector.h"

namespace {

/// a[First], b[First], a[First + 1], b[First + 1], ...
template <int First, int... Lanes>
Floats interleave(Floats a, Floats b, std::integer_sequence<int, Lanes...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lanes / 2 + Lanes % 2 * kWidth)...);
}

/// Transposes a square of vectors in registers.
[[gnu::always_inline]] inline void transpose_square(const float* in, float* out, int n) {
  constexpr auto kLanes = std::make_integer_sequence<int, kWidth>();
  Floats rows[kWidth];
  for (int i = 0; i < kWidth; ++i) rows[i] = load<Floats>(in + i * n);
#pragma GCC unroll 4
  for (int step = 1; step < kWidth; step *= 2) {
    Floats mixed[kWidth];
    for (int i = 0; i < kWidth / 2; ++i) {
      mixed[2 * i] = interleave<0>(rows[i], rows[i + kWidth / 2], kLanes);
      mixed[2 * i + 1] = interleave<kWidth / 2>(rows[i], rows[i + kWidth / 2], kLanes);
    }
    for (int i = 0; i < kWidth; ++i) rows[i] = mixed[i];
  }
  for (int i = 0; i < kWidth; ++i) store(out + i * n, rows[i]);
}

}  // namespace

extern "C" void transpose(const float* in, float* out, int n) {
  constexpr int kBlock = 32;
#pragma omp parallel for collapse(2)
  for (int top = 0; top < n; top += kBlock) {
    for (int left = 0; left < n; left += kBlock) {
      for (int x = left; x < std::min(left + kBlock, n); x += kWidth) {
        for (int y = top; y < std::min(top + kBlock, n); y += kWidth) {
          transpose_square(in + y * n + x, out + x * n + y, n);
        }
      }
    }
  }
}
