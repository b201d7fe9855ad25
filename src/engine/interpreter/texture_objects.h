#pragma once

#include <cstdint>

#include "engine/interpreter/warp.h"
#include "engine/texture/texture.h"

namespace softwarp::engine::interpreter {

/// The object that a lane's first operand names, with all of its memory accessible. Faults if
/// there is none of the step's kind. The reference lasts until the block's next call.
const Texture& texture_of(const Step* step, const Warp& warp, uint32_t lane);

/// Calls `body(texture, lanes)` for each object that the active lanes name: nearly always one.
/// The body may overwrite its own lanes' operands.
template <class Body>
void for_each_texture(const Step* step, const Warp& warp, Body body) {
  const auto* handles = warp.at<uint64_t>(step->operands[0]);
  for (Mask left = warp.active; left != 0;) {
    const uint64_t handle = handles[first_lane(left)];
    uint64_t differences = 0;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) differences |= handles[lane] ^ handle;
    Mask lanes = left;
    for_each_lane(differences == 0 ? 0 : left, [&](uint32_t lane) {
      if (handles[lane] != handle) lanes &= ~(1U << lane);
    });
    body(texture_of(step, warp, first_lane(lanes)), lanes);
    left &= ~lanes;
  }
}

}  // namespace softwarp::engine::interpreter
