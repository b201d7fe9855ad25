#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/analysis/thread_table.h"

namespace softwarp::engine::jit {

/// The offsets in bytes at which some neighbouring lanes access memory. A lane that cannot be
/// active has none.
using LaneOffsets = std::span<const std::optional<int64_t>>;

/// Where the lanes of an affine address are, in each of the warps that one piece of code serves.
class LanePattern {
 public:
  LanePattern(const ir::ThreadTable* table, const ir::ThreadSet& threads,
              std::span<const uint32_t> warps);

  /// Whether all warps have the same pattern, each shifted by some amount.
  [[nodiscard]] bool is_regular() const { return is_regular_; }
  /// For a regular pattern: the lanes of all warps, and how far one warp is shifted.
  [[nodiscard]] LaneOffsets common() const { return common_; }
  [[nodiscard]] int64_t shift(uint32_t warp) const { return is_regular_ ? shifts_[warp] : 0; }
  /// One warp's own lanes, less its shift.
  [[nodiscard]] LaneOffsets of(uint32_t warp) const { return warps_[warp]; }

 private:
  using Offsets = std::array<std::optional<int64_t>, ir::kWarpSize>;

  bool is_regular_ = true;
  Offsets common_{};
  std::array<int64_t, ir::kMaxWarps> shifts_{};
  std::vector<Offsets> warps_;
};

ir::Extent extent_of(LaneOffsets lanes);
/// The least distance between two different offsets, or 0 if there are no two.
int64_t least_gap(LaneOffsets lanes);

/// Lanes whose offsets are `start` + lane * stride.
struct Run {
  int64_t start = 0;
  uint32_t lanes = 0;
};
/// In the order of the lanes. No run reaches across another.
std::vector<Run> find_runs(LaneOffsets lanes, int64_t stride);

/// Covers the lanes, which each access `unit` bytes, with windows of `span` bytes. In a window, all
/// lanes are a multiple of `size` from its start. Returns their starts, and their last lanes.
std::vector<ir::Extent> find_windows(LaneOffsets lanes, int64_t size, int64_t unit, int64_t span);
/// The same with aligned windows, where offset 0 lies `skew` bytes past an aligned address. None if
/// a lane is not aligned to `size`, as can be with a word that is made of narrower elements.
std::vector<ir::Extent> find_lines(LaneOffsets lanes, int64_t size, int64_t skew, int64_t span);
size_t count_lanes(LaneOffsets lanes);

}  // namespace softwarp::engine::jit
