#include "engine/interpreter/cluster.h"

#include <algorithm>

#include "engine/interpreter/handlers.h"
#include "support/shuffle.h"

namespace softwarp::engine::interpreter {
namespace {

/// A cluster whose blocks keep changing memory still yields to the scheduler after this many
/// rounds.
constexpr int kRoundsPerTurn = 256;

}  // namespace

Cluster::Cluster(const Grid& grid, const Code& code, RegionCache& regions) : grid_(grid) {
  for (uint64_t rank = 0; rank < grid.launch.cluster.volume(); ++rank) {
    members_.push_back(&blocks_.emplace_back(grid, code, regions).state());
    members_.back()->prefetches = &prefetches_;
    members_.back()->rank = static_cast<uint32_t>(rank);
  }
  for (BlockState* member : members_) member->cluster = members_;
}

void Cluster::start(uint64_t index) {
  const Dim3 size = grid_.launch.cluster;
  const Dim3 grid = grid_.launch.grid;
  const Dim3 place = Dim3{grid.x / size.x, grid.y / size.y, grid.z / size.z}.position(index);
  for (size_t rank = 0; rank < blocks_.size(); ++rank) {
    const Dim3 within = size.position(rank);
    const Dim3 position{place.x * size.x + within.x, place.y * size.y + within.y,
                        place.z * size.z + within.z};
    blocks_[rank].start((uint64_t{position.z} * grid.y + position.y) * grid.x + position.x,
                        position);
  }
  order_.clear();
  for (Block& block : blocks_) order_.push_back(&block);
  if (grid_.shuffle) SplitMix(~grid_.shuffle->seed, index).derange(std::span(order_));
}

bool Cluster::run(const std::function<bool(Block&)>& run_block) {
  if (blocks_.size() == 1) return run_block(first());
  for (int round = 0; round < kRoundsPerTurn; ++round) {
    bool progressed = false;
    for (Block* block : order_) {
      BlockState& state = block->state();
      if (state.ended) continue;
      const uint64_t changes = state.changes;
      progressed = run_block(*block) || state.changes != changes || progressed;
    }
    if (std::ranges::all_of(members_, &BlockState::ended)) return true;
    if (!progressed) break;
  }
  return false;
}

const Step* run_cluster_arrive(const Step* step, Warp& warp) {
  ++warp.cluster_arrivals;
  ++warp.block.changes;
  return step + 1;
}

const Step* run_cluster_wait(const Step* step, Warp& warp) {
  const auto is_late = [&](const Warp& other) {
    const bool is_live = other.alive != 0 || (other.block.compiled_warps >> other.index & 1) != 0;
    return is_live && other.cluster_arrivals < warp.cluster_arrivals;
  };
  const auto has_late_warp = [&](const BlockState* block) {
    return std::ranges::any_of(block->warps, is_late);
  };
  return std::ranges::any_of(warp.block.cluster, has_late_warp) ? warp.yield(step) : step + 1;
}

}  // namespace softwarp::engine::interpreter
