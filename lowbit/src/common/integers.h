#pragma once

// Integer rounding for host and device code.

#include <cuda_runtime_api.h>

namespace lowbit {

template <class T>
__host__ __device__ constexpr T ceil_div(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
__host__ __device__ constexpr T round_up(T value, int multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace lowbit
