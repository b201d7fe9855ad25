#pragma once

#include <array>
#include <cstdint>

#include "ir/texture.h"
#include "ir/value.h"

namespace softwarp::engine {

using LaneWords = std::array<uint32_t, ir::kWarpSize>;

/// The operands of one ir::Op::TextureFetch, for a warp.
struct Fetch {
  ir::TextureForm form;
  std::array<const LaneWords*, 3> coordinates;
  const std::array<uint64_t, ir::kWarpSize>* detail;
};

/// The bits of each channel.
using Texels = std::array<LaneWords, 4>;

}  // namespace softwarp::engine
