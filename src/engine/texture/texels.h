#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/texture/texture.h"
#include "ir/value.h"

/// Between texels in memory and the 32-bit channels that a kernel sees.
namespace softwarp::engine {

template <class T>
using Lanes = std::array<T, ir::kWarpSize>;

/// The bits of each channel, for each lane.
using Texels = std::array<Lanes<uint32_t>, 4>;

/// In place of an index: the texel is outside the texture, and reads as the border.
inline constexpr int32_t kOutside = -1;

/// Reads the channels that the format has. Each index is within the level, or kOutside.
void read_texels(const Texture& texture, const TextureLevel& level, const Lanes<int32_t>& x,
                 const Lanes<int32_t>& y, const Lanes<int32_t>& z,
                 const std::array<uint32_t, 4>& border, Texels& texels);

/// Stores the channels that the format has. Integers saturate.
void write_texel(TexelFormat format, const std::array<uint32_t, 4>& channels, std::byte* texel);

}  // namespace softwarp::engine
