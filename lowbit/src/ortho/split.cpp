#include <algorithm>
#include <functional>

#include "ortho/checks.h"

namespace lowbit::ortho {
namespace {

constexpr float kMaxLevel = 7;

struct Rounded {
  int level;
  float error;
};

Rounded round_weight(float weight, float scale) {
  if (scale == 0) return {0, weight};
  // A subnormal scale is so coarse that the quotient can pass 7.
  const float level = std::clamp(std::rint(weight / scale), -kMaxLevel, kMaxLevel);
  return {static_cast<int>(level), static_cast<float>(weight - double{level} * scale)};
}

/// The saliency of a rounding error R. `feature_weight` is sqrt(H[k,k]) over its largest value, so
/// the result sorts as R^2 * H[k,k] does, and cannot overflow. A weight with no error comes last.
float saliency(float error, float feature_weight) {
  return error == 0 ? -1 : std::abs(error) * feature_weight;
}

/// Fills in the base and the scales. Returns the saliency of each weight's error.
std::vector<float> make_base(const float* matrix, const std::vector<float>& feature_weight,
                             Weights& weights) {
  const int64_t columns = weights.in_features;
  const int64_t row_bytes = packed_row_bytes(columns);
  std::vector<float> saliencies(weights.out_features * columns);
  weights.base.resize(weights.out_features * row_bytes);
  for (int64_t n = 0; n < weights.out_features; ++n) {
    const float* row = matrix + n * columns;
    float largest = 0;
    for (int64_t k = 0; k < columns; ++k) largest = std::max(largest, std::abs(row[k]));
    const float scale = weights.scales.emplace_back(largest / kMaxLevel);
    for (int64_t k = 0; k < columns; ++k) {
      const auto [level, error] = round_weight(row[k], scale);
      weights.base[n * row_bytes + k / 2] |= (level & 15) << k % 2 * 4;
      saliencies[n * columns + k] = saliency(error, feature_weight[k]);
    }
  }
  return saliencies;
}

/// An error is kept if it is above `threshold`, or is among the first `ties` that equal it.
struct Cutoff {
  float threshold;
  int64_t ties;
};

Cutoff find_cutoff(std::vector<float> saliencies, int64_t kept) {
  if (kept == 0) return {INFINITY, 0};
  const auto last = saliencies.begin() + (kept - 1);
  std::nth_element(saliencies.begin(), last, saliencies.end(), std::greater<>());
  return {*last, std::count(saliencies.begin(), last + 1, *last)};
}

Weights split_with(const float* matrix, int64_t rows, int64_t columns, double fraction,
                   const std::vector<float>& feature_weight) {
  require(0 <= fraction && fraction <= 1, "the fraction is ", fraction,
          ", but must be from 0 to 1");
  const int64_t kept = std::llround(fraction * static_cast<double>(rows * columns));
  require_range("the number of residual entries", kept, 0, kMaxEntries);
  check_finite("the weight matrix", matrix, rows, columns);

  Weights weights;
  weights.out_features = rows;
  weights.in_features = columns;
  Cutoff cutoff = find_cutoff(make_base(matrix, feature_weight, weights), kept);

  Residual& residual = weights.residual;
  residual.row_offsets.push_back(0);
  for (int64_t n = 0; n < rows; ++n) {
    for (int32_t k = 0; k < columns; ++k) {
      const float error = round_weight(matrix[n * columns + k], weights.scales[n]).error;
      const float rank = saliency(error, feature_weight[k]);
      if (error == 0 || rank < cutoff.threshold) continue;
      if (rank == cutoff.threshold && cutoff.ties-- <= 0) continue;
      residual.columns.push_back(k);
      residual.values.push_back(error);
    }
    residual.row_offsets.push_back(static_cast<int32_t>(residual.values.size()));
  }
  return weights;
}

}  // namespace

Weights split(const float* matrix, int64_t out_features, int64_t in_features, double fraction) {
  check_shape(out_features, in_features);
  return split_with(matrix, out_features, in_features, fraction,
                    std::vector<float>(in_features, 1));
}

Weights split(const float* matrix, int64_t out_features, int64_t in_features, double fraction,
              const Calibrator& calibrator) {
  check_shape(out_features, in_features);
  const std::vector<double> moments = calibrator.second_moments();
  require(static_cast<int64_t>(moments.size()) == in_features, "the samples have ", moments.size(),
          " features, but the weights have ", in_features);
  const float input_scale = calibrator.input_scale();

  const double largest = *std::max_element(moments.begin(), moments.end());
  std::vector<float> feature_weight(in_features);
  std::transform(moments.begin(), moments.end(), feature_weight.begin(),
                 [&](double moment) { return static_cast<float>(std::sqrt(moment / largest)); });
  Weights weights = split_with(matrix, out_features, in_features, fraction, feature_weight);
  weights.input_scale = input_scale;
  return weights;
}

}  // namespace lowbit::ortho
