#include <limits>

#include "vector.h"

/// A vector of points meets several centres at once. n and the clusters are multiples of those.
extern "C" void kmeans(const float* points, const float* centres, int* nearest, int features,
                       int clusters, int n) {
  constexpr int kCentres = 8;
#pragma omp parallel for
  for (int i = 0; i < n; i += kWidth) {
    Floats least = Floats{} + std::numeric_limits<float>::max();
    Ints best = {};
    for (int first = 0; first < clusters; first += kCentres) {
      Floats distances[kCentres] = {};
      for (int feature = 0; feature < features; ++feature) {
        const auto point = load<Floats>(points + feature * n + i);
        for (int c = 0; c < kCentres; ++c) {
          const Floats difference = point - centres[(first + c) * features + feature];
          distances[c] += difference * difference;
        }
      }
#pragma GCC unroll 8
      for (int c = 0; c < kCentres; ++c) {
        best = distances[c] < least ? Ints{} + first + c : best;
        least = minimum(distances[c], least);
      }
    }
    store(nearest + i, best);
  }
}
