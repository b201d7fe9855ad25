#pragma once

#include <bit>
#include <cstdint>

/// fp16, bf16 and tf32 to and from float, to nearest even. Branch-free, so that loops vectorise.
/// Every NaN narrows to the one NaN that NVIDIA's conversions produce.
namespace softwarp::numerics {

inline float f16_to_float(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
  const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  const uint32_t bits = magnitude < 0x400U ? std::bit_cast<uint32_t>(subnormal) : normal;
  return std::bit_cast<float>(bits | (half & 0x8000U) << 16);
}

inline uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffffU;
  // Near 0.5 floats are 2^-24 apart, as fp16's subnormals are, so this sum does the rounding.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
  const uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1)) >> 13;
  uint32_t result = magnitude < 113U << 23 ? subnormal : normal;
  result = result > 0x7c00U ? 0x7c00U : result;
  return static_cast<uint16_t>(magnitude > 0x7f800000U ? 0x7fffU : result | (bits >> 16 & 0x8000U));
}

inline float bf16_to_float(uint16_t half) { return std::bit_cast<float>(uint32_t{half} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = (bits + 0x7fffU + (bits >> 16 & 1)) >> 16;
  return static_cast<uint16_t>((bits & 0x7fffffffU) > 0x7f800000U ? 0x7fffU : rounded);
}

inline float round_to_tf32(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = (bits + 0xfffU + (bits >> 13 & 1)) & ~0x1fffU;
  return std::bit_cast<float>((bits & 0x7fffffffU) > 0x7f800000U ? 0x7fffe000U : rounded);
}

}  // namespace softwarp::numerics
