#pragma once

// Argument checks that the ortho layer's files share.

#include <cmath>
#include <cstdint>

#include "common/errors.h"
#include "lowbit/ortho_weights.h"

namespace lowbit::ortho {

constexpr int64_t kMaxEntries = INT32_MAX;

constexpr int64_t packed_row_bytes(int64_t in_features) { return (in_features + 1) / 2; }

inline void check_shape(int64_t out_features, int64_t in_features) {
  require_range("out_features", out_features, 1, kMaxOutFeatures);
  require_range("in_features", in_features, 1, kMaxInFeatures);
}

inline void check_base_bytes(int64_t bytes, int64_t out_features, int64_t in_features) {
  const int64_t expected = out_features * packed_row_bytes(in_features);
  require(bytes == expected, "the base has ", bytes, " bytes, but ", out_features, " x ",
          in_features, " weights take ", expected);
}

inline void check_input_scale(float scale) {
  require(std::isfinite(scale) && scale >= 0, "the input scale is ", scale,
          ", but must be finite and not negative");
}

inline void check_finite(const char* name, const float* matrix, int64_t rows, int64_t columns) {
  require(matrix != nullptr, name, " is null");
  for (int64_t i = 0; i < rows * columns; ++i) {
    if (std::isfinite(matrix[i])) continue;
    fail(Error::Kind::InvalidArgument, name, " is not finite at row ", i / columns, ", column ",
         i % columns, ": ", matrix[i]);
  }
}

}  // namespace lowbit::ortho
