#pragma once

#include <array>
#include <cstdint>

#include "engine/interpreter/simd/lanes.h"
#include "engine/texture/fetch.h"
#include "engine/texture/texture.h"

/// From texels in memory to the 32-bit channels that a kernel sees.
namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {

/// In place of an index: the texel is outside the texture, and reads as the border.
inline constexpr int32_t kOutside = -1;

/// Reads the channels that the format has. Each index is within the level, or kOutside.
void read_texels(const Texture& texture, const TextureLevel& level, const Lanes<int32_t>& x,
                 const Lanes<int32_t>& y, const Lanes<int32_t>& z,
                 const std::array<uint32_t, 4>& border, Texels& texels);

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
