#include "engine/jit/compiler/lane_pattern.h"

#include <algorithm>
#include <bit>

namespace softwarp::engine::jit {
namespace {

std::vector<int64_t> sorted_offsets(LaneOffsets lanes) {
  std::vector<int64_t> offsets;
  for (const std::optional<int64_t>& offset : lanes) {
    if (offset) offsets.push_back(*offset);
  }
  std::ranges::sort(offsets);
  return offsets;
}

}  // namespace

LanePattern::LanePattern(const ir::ThreadTable* table, const ir::ThreadSet& threads,
                         std::span<const uint32_t> warps)
    : warps_(ir::kMaxWarps) {
  for (const uint32_t warp : warps) {
    const uint32_t start = warp * ir::kWarpSize;
    const int first = std::countr_zero(threads[warp]);
    shifts_[warp] = common_[first] ? ir::offset_at(table, start + first) - *common_[first]
                                   : ir::offset_at(table, start);
    ir::for_each_thread(threads, warp, [&](uint32_t thread) {
      const int64_t offset = ir::offset_at(table, thread) - shifts_[warp];
      is_regular_ = is_regular_ && common_[thread - start].value_or(offset) == offset;
      common_[thread - start] = offset;
    });
  }
  for (const uint32_t warp : warps) {
    ir::for_each_thread(threads, warp, [&](uint32_t thread) {
      warps_[warp][thread % ir::kWarpSize] = ir::offset_at(table, thread) - shift(warp);
    });
  }
}

ir::Extent extent_of(LaneOffsets lanes) {
  ir::Extent extent{INT64_MAX, INT64_MIN};
  for (const std::optional<int64_t>& offset : lanes) {
    if (offset) extent = extent.joined({*offset, *offset});
  }
  return extent.least <= extent.most ? extent : ir::Extent{};
}

int64_t least_gap(LaneOffsets lanes) {
  const std::vector<int64_t> offsets = sorted_offsets(lanes);
  int64_t least = 0;
  for (size_t i = 1; i < offsets.size(); ++i) {
    const int64_t gap = offsets[i] - offsets[i - 1];
    if (gap != 0 && (least == 0 || gap < least)) least = gap;
  }
  return least;
}

std::vector<Run> find_runs(LaneOffsets lanes, int64_t stride) {
  std::vector<Run> runs;
  for (uint32_t lane = 0; lane < lanes.size(); ++lane) {
    const std::optional<int64_t>& offset = lanes[lane];
    if (!offset) continue;
    const int64_t start = *offset - lane * stride;
    if (runs.empty() || runs.back().start != start) runs.push_back({start, 0});
    runs.back().lanes |= 1U << lane;
  }
  return runs;
}

std::vector<ir::Extent> find_windows(LaneOffsets lanes, int64_t size, int64_t unit, int64_t span) {
  std::vector<ir::Extent> windows;
  for (const int64_t offset : sorted_offsets(lanes)) {
    if (windows.empty() || offset + unit - windows.back().least > span ||
        (offset - windows.back().least) % size != 0) {
      windows.push_back({offset, offset});
    }
    windows.back().most = offset;
  }
  return windows;
}

std::vector<ir::Extent> find_lines(LaneOffsets lanes, int64_t size, int64_t skew, int64_t span) {
  std::vector<ir::Extent> lines;
  for (const int64_t offset : sorted_offsets(lanes)) {
    if ((offset + skew) % size != 0) return {};
    const int64_t start = ((offset + skew) & -span) - skew;
    if (lines.empty() || lines.back().least != start) lines.push_back({start, offset});
    lines.back().most = offset;
  }
  return lines;
}

size_t count_lanes(LaneOffsets lanes) {
  return std::ranges::count_if(lanes, [](const auto& offset) { return offset.has_value(); });
}

}  // namespace softwarp::engine::jit
