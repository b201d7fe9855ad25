#pragma once

// The host's side of the ortho layer: making, checking and storing weights. It needs no card.

#include <cstdint>
#include <string>
#include <vector>

#include "lowbit/error.h"
#include "lowbit/export.h"

namespace lowbit::ortho {

constexpr int64_t kMaxOutFeatures = int64_t{1} << 30;
/// The longest INT4 x INT8 dot product that always fits in INT32, rounded down to a power of two.
constexpr int64_t kMaxInFeatures = int64_t{1} << 21;

/// A sparse [N,K] matrix in CSR. Columns may come in any order, and repeated ones add up.
struct Residual {
  std::vector<int32_t> row_offsets;  ///< N + 1 of them, or none if there are no entries.
  std::vector<int32_t> columns;
  std::vector<float> values;
};

/// W[n,k] = scales[n] * q[n,k] + alpha * residual[n,k]
struct Weights {
  int64_t out_features = 0;  ///< N
  int64_t in_features = 0;   ///< K
  /// q in two's complement, with even k in the low nibble. A row takes (K + 1) / 2 bytes.
  std::vector<uint8_t> base;
  std::vector<float> scales;
  Residual residual;
  /// The input's INT8 quantisation scale. At 0, each row gets its own (dynamic per-token scaling).
  float input_scale = 0;
};

/// Gathers statistics from sample inputs, in memory that does not grow with their number.
class LOWBIT_API Calibrator {
 public:
  explicit Calibrator(int64_t in_features);

  /// Takes `rows` samples of `columns` values. A batch that is refused changes nothing.
  void add(const float* samples, int64_t rows, int64_t columns);

  /// The mean square of each input feature: the diagonal of the Hessian, H = X^T X / rows.
  std::vector<double> second_moments() const;

  /// The INT8 scale that minimises the samples' squared error from rounding and clamping.
  float input_scale() const;

 private:
  struct Bin {
    double count = 0;
    double sum = 0;
    float largest = 0;
  };

  int64_t rows_ = 0;
  std::vector<double> squares_;
  std::vector<Bin> magnitudes_;
};

/// Splits a row-major [N,K] matrix. The residual keeps the `fraction` of the N * K rounding errors
/// that are largest.
LOWBIT_API Weights split(const float* matrix, int64_t out_features, int64_t in_features,
                         double fraction);

/// Ranks the errors by error^2 * H[k,k], their effect on inputs like the samples, and sets the
/// input scale.
LOWBIT_API Weights split(const float* matrix, int64_t out_features, int64_t in_features,
                         double fraction, const Calibrator& calibrator);

/// Throws unless sizes agree, indices are in range and values are finite.
LOWBIT_API void validate(const Weights& weights);

/// Replaces the file in one step, so a failure leaves what was there.
LOWBIT_API void save(const Weights& weights, const std::string& path);
LOWBIT_API Weights load(const std::string& path);

}  // namespace lowbit::ortho
