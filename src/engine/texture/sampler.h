#pragma once

#include <array>
#include <cstdint>

#include "engine/texture/texels.h"
#include "ir/texture.h"

namespace softwarp::engine {

/// The operands of one ir::Op::TextureFetch, for a warp.
struct Fetch {
  ir::TextureForm form;
  std::array<const Lanes<uint32_t>*, 3> coordinates;
  const Lanes<uint64_t>* detail;
};

/// Sets `result` for the lanes of the mask `lanes`, and may set it for others. No operand, in any
/// lane, can make it read outside the texture. A Cube fetch needs a cubemap.
void sample(const Texture& texture, const Fetch& fetch, uint32_t lanes, Texels& result);

}  // namespace softwarp::engine
