#pragma once

#include "machine/profile.h"
#include "support/dim3.h"

// The card's limits on grid and block dimensions.
namespace softwarp::device {

[[nodiscard]] inline bool fits(Dim3 extent, Dim3 limit) {
  return extent.x >= 1 && extent.x <= limit.x && extent.y >= 1 && extent.y <= limit.y &&
         extent.z >= 1 && extent.z <= limit.z;
}

/// Whether the card allows any kernel such a grid and block.
[[nodiscard]] inline bool within_limits(const machine::Profile& profile, Dim3 grid, Dim3 block) {
  return fits(grid, profile.max_grid) && fits(block, profile.max_block) &&
         block.volume() <= profile.max_threads_per_block;
}

}  // namespace softwarp::device
