#include <utility>

#include "vector.h"

namespace {

constexpr int kTile = 16;
constexpr auto kLanes = std::make_integer_sequence<int, kWidth>();

/// The last `Offset` lanes of `before`, and then the first of `values`.
template <int Offset, int... Lanes>
Ints shift(Ints before, Ints values, std::integer_sequence<int, Lanes...> /*lanes*/) {
  return __builtin_shufflevector(before, values, (kWidth + Lanes - Offset)...);
}

/// The values are not negative.
template <int Offset = 1>
Ints running_maximum(Ints values) {
  if constexpr (Offset < kWidth) {
    return running_maximum<2 * Offset>(maximum(values, shift<Offset>(Ints{}, values, kLanes)));
  }
  return values;
}

}  // namespace

/// With gap * (row + column) added to each score, gaps are free and the edges are zero. A row is
/// then a running maximum, which vectorises.
extern "C" void wavefront(const int* similarity, int* scores, int gap, int tiles) {
  constexpr int kVectors = kTile / kWidth;
  Ints lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
#pragma omp parallel for
  for (int tile = 0; tile < tiles; ++tile) {
    Ints above[kVectors] = {};
    for (int row = 0; row < kTile; ++row) {
      Ints above_left = {};
      int left = 0;
      for (int v = 0; v < kVectors; ++v) {
        const int i = (tile * kTile + row) * kTile + v * kWidth;
        const Ints matched =
            shift<1>(above_left, above[v], kLanes) + load<Ints>(similarity + i) + 2 * gap;
        above_left = above[v];
        above[v] = running_maximum(maximum(matched, above[v]));
        if (v > 0) above[v] = maximum(above[v], Ints{} + left);
        left = above[v][kWidth - 1];
        store(scores + i, above[v] - gap * (lanes + v * kWidth + row + 2));
      }
    }
  }
}
