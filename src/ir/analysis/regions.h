#pragma once

#include <cstdint>
#include <vector>

#include "ir/analysis/divergence.h"

namespace softwarp::ir {

/// Consecutive blocks that are entered only at the first. Compiled code runs a region for one warp
/// after another, and then goes on to the earliest region at which any threads wait.
struct Region {
  BlockId first = 0;
  BlockId last = 0;
  uint32_t size = 0;  ///< The code_size() of the blocks that can be reached.
  /// Whether it starts with __syncthreads(), for which the warps have to wait.
  bool at_barrier = false;
  /// Whether a warp may arrive in parts. If not, no mask of its lanes is kept.
  bool keeps_lanes = false;
};

/// Cuts a kernel into regions: at barriers, around calls, where one gets too large, and wherever an
/// edge then enters one in the middle.
class Regions {
 public:
  /// Each of `cuts` is to start a region too, as is every block at which lanes may wait meanwhile.
  /// A warp that is there has all its state in memory.
  Regions(const Kernel& kernel, const Divergence& divergence, uint32_t warps, const IdSet& cuts);

  [[nodiscard]] const std::vector<Region>& all() const { return regions_; }
  /// The index of the region that a reachable block is in.
  [[nodiscard]] uint32_t of(BlockId id) const { return region_of_[id]; }
  [[nodiscard]] bool is_start(BlockId id) const { return regions_[of(id)].first == id; }
  /// Whether an edge ends a warp's turn. Only a latch can go back within a region.
  [[nodiscard]] bool leaves(BlockId from, BlockId to) const;

 private:
  void cut_by_size();
  bool cut_at_entries();

  const Kernel& kernel_;
  const Divergence& divergence_;
  std::vector<bool> starts_;
  std::vector<uint32_t> region_of_;
  std::vector<Region> regions_;
};

/// For each block, the latch of the loop that it is the header of, or else 0.
std::vector<BlockId> find_latches(const Kernel& kernel);
/// For each block, how many loops it is in.
std::vector<uint32_t> loop_depths(const Kernel& kernel);

}  // namespace softwarp::ir
