#include <algorithm>
#include <cstring>
#include <iterator>
#include <limits>

#include "ortho/checks.h"

namespace lowbit::ortho {
namespace {

constexpr double kMaxLevel = 127;
constexpr int64_t kMaxSampleValues = int64_t{1} << 48;

/// A magnitude's bin is its exponent and 7 bits of its mantissa, so no range has to be known.
constexpr size_t kBins = 1 << 15;

size_t bin_of(float magnitude) {
  uint32_t bits = 0;
  std::memcpy(&bits, &magnitude, sizeof bits);
  return bits >> 16;
}

/// The expected squared error. Where in its step a value falls is taken to be uniform.
double squared_error(double magnitude, double step) {
  const double excess = magnitude - kMaxLevel * step;
  if (excess > 0) return excess * excess;
  return magnitude < step / 2 ? magnitude * magnitude : step * step / 12;
}

}  // namespace

Calibrator::Calibrator(int64_t in_features) : magnitudes_(kBins) {
  require_range("in_features", in_features, 1, kMaxInFeatures);
  squares_.resize(in_features);
}

void Calibrator::add(const float* samples, int64_t rows, int64_t columns) {
  require(columns == static_cast<int64_t>(squares_.size()), "the samples have ", columns,
          " features, but the calibrator has ", squares_.size());
  require_range("the number of samples", rows, 0, kMaxSampleValues / columns);
  if (rows == 0) return;
  check_finite("the matrix of samples", samples, rows, columns);

  for (int64_t m = 0; m < rows; ++m) {
    for (int64_t k = 0; k < columns; ++k) {
      const float magnitude = std::abs(samples[m * columns + k]);
      squares_[k] += double{magnitude} * magnitude;
      Bin& bin = magnitudes_[bin_of(magnitude)];
      bin.count += 1;
      bin.sum += magnitude;
      bin.largest = std::max(bin.largest, magnitude);
    }
  }
  rows_ += rows;
}

std::vector<double> Calibrator::second_moments() const {
  require(rows_ > 0, "there are no samples to calibrate from");
  std::vector<double> moments = squares_;
  for (double& moment : moments) moment /= static_cast<double>(rows_);
  return moments;
}

float Calibrator::input_scale() const {
  require(rows_ > 0, "there are no samples to calibrate from");
  std::vector<Bin> bins;
  std::copy_if(magnitudes_.rbegin(), magnitudes_.rend(), std::back_inserter(bins),
               [](const Bin& bin) { return bin.largest > 0; });
  require(!bins.empty(), "every sample is zero, so they give no input scale");

  // Search downwards from the scale that clamps nothing, until the clamping error alone exceeds the
  // best total error.
  constexpr double kShrink = 0.995;
  double best_step = 0;
  double least = std::numeric_limits<double>::infinity();
  for (double step = bins[0].largest / kMaxLevel;; step *= kShrink) {
    double error = 0;
    double clamping = 0;
    for (const Bin& bin : bins) {
      const double magnitude = bin.sum / bin.count;
      error += bin.count * squared_error(magnitude, step);
      if (magnitude > kMaxLevel * step) clamping = error;
    }
    if (clamping >= least) break;
    if (error < least) {
      least = error;
      best_step = step;
    }
  }
  return std::max(static_cast<float>(best_step), std::numeric_limits<float>::denorm_min());
}

}  // namespace lowbit::ortho
