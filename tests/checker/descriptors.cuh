#pragma once

#include <cstdint>

/// A matrix without swizzling, whose 8 x 16-byte tiles follow each other along K and then M or N.
inline __device__ uint64_t descriptor_of(const void* tile) {
  return __cvta_generic_to_shared(tile) >> 4 | uint64_t{128 >> 4} << 16 | uint64_t{256 >> 4} << 32;
}

inline constexpr int kTwoHalfOnes = 0x3c003c00;
