#pragma once

#include <array>
#include <cstdint>

#include "engine/interpreter/simd/texels.h"

/// From a coordinate to texels along one axis: the Programming Guide's "Texture Fetching".
namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {

/// Linear filtering weighs in steps of 1/256.
inline constexpr float kWeightSteps = 256;

/// The texels on either side of each lane's coordinate. Without a filter, only the first is set.
struct Taps {
  std::array<Lanes<int32_t>, 2> index;
  Lanes<float> weight;  ///< Of the second.
};

struct TextureAxis {
  int32_t size;
  AddressMode mode;
  bool normalized;
  bool linear;
};

/// The indices may be outside the axis, by a few times its size. NaN counts as 0.
void find_taps(const TextureAxis& axis, const Lanes<uint32_t>& coordinates, Taps& taps);

/// Makes indices from find_taps(), moved by up to 8, into ones within the axis, or kOutside.
/// Clamp and Border take any index.
void apply_address_mode(AddressMode mode, int32_t size, Lanes<int32_t>& indices);

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
