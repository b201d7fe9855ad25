#include "ir/analysis/regions.h"

#include <algorithm>

#include "ir/analysis/cost.h"

namespace softwarp::ir {

std::vector<BlockId> find_latches(const Kernel& kernel) {
  std::vector<BlockId> latches(kernel.blocks.size());
  for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
    const Block& block = kernel.blocks[id];
    if (block.instructions.back().op == Op::Jump && block.successors[0] < id)
      latches[block.successors[0]] = id;
  }
  return latches;
}

std::vector<uint32_t> loop_depths(const Kernel& kernel) {
  std::vector<uint32_t> depths;
  std::vector<BlockId> open;
  for (const BlockId latch : find_latches(kernel)) {
    if (!open.empty() && open.back() < depths.size()) open.pop_back();
    if (latch != 0) open.push_back(latch);
    depths.push_back(open.size());
  }
  return depths;
}

Regions::Regions(const Kernel& kernel, const Divergence& divergence, uint32_t warps,
                 const IdSet& cuts)
    : kernel_(kernel),
      divergence_(divergence),
      starts_(kernel.blocks.size()),
      region_of_(kernel.blocks.size()) {
  const auto at_barrier = [&](BlockId id) {
    return warps > 1 && is_syncthreads(kernel.blocks[id].instructions.front());
  };
  for (BlockId id = 0; id < starts_.size(); ++id) {
    starts_[id] = divergence[id].reached && (id == kernel.entry || at_barrier(id));
  }
  for (const BlockId cut : cuts) {
    starts_[cut] = true;
    for (const BlockId id : divergence[cut].warp.waiting) starts_[id] = true;
  }
  cut_by_size();
  while (cut_at_entries()) {
  }

  for (BlockId id = 0; id < starts_.size(); ++id) {
    if (starts_[id]) regions_.push_back({.first = id, .at_barrier = at_barrier(id)});
    if (!divergence[id].reached) continue;
    regions_.back().last = id;
    regions_.back().size += code_size(kernel.blocks[id]);
  }
  for (BlockId id = 0; id < starts_.size(); ++id) {
    const Divergence::Convergence& warp = divergence[id].warp;
    for (const BlockId next : divergence[id].targets) {
      if (starts_[next] && (warp.diverges || !warp.has_all()))
        regions_[of(next)].keeps_lanes = true;
    }
  }
}

bool Regions::leaves(BlockId from, BlockId to) const {
  return of(from) != of(to) ||
         (to <= from && kernel_.blocks[from].instructions.back().op != Op::Jump);
}

/// A loop that fits a region is not cut.
void Regions::cut_by_size() {
  std::vector<uint64_t> before{0};
  for (BlockId id = 0; id < starts_.size(); ++id) {
    before.push_back(before.back() + (divergence_[id].reached ? code_size(kernel_.blocks[id]) : 0));
  }
  const std::vector<BlockId> latches = find_latches(kernel_);
  BlockId start = 0;
  BlockId whole_until = 0;
  for (BlockId id = 0; id < starts_.size(); ++id) {
    if (id >= whole_until && divergence_[id].reached) {
      const bool fits =
          latches[id] != 0 && before[latches[id] + 1] - before[id] <= kMaxFunctionSize;
      whole_until = (fits ? latches[id] : id) + 1;
      if (before[whole_until] - before[start] > kMaxFunctionSize) starts_[id] = true;
    }
    if (starts_[id]) start = id;
  }
}

/// Returns whether it made any cut.
bool Regions::cut_at_entries() {
  bool changed = false;
  const auto cut = [&](BlockId id) {
    changed = changed || !starts_[id];
    starts_[id] = true;
  };
  // Forward edges are settled in one sweep, since a cut affects only the blocks after it.
  std::vector<BlockId> earliest_source(starts_.size(), UINT32_MAX);
  BlockId start = 0;
  uint32_t count = 0;
  for (BlockId id = 0; id < starts_.size(); ++id) {
    if (divergence_[id].reached && (earliest_source[id] < start || count == 0)) cut(id);
    if (starts_[id]) {
      start = id;
      ++count;
    }
    region_of_[id] = std::max(count, 1U) - 1;
    for (const BlockId next : divergence_[id].targets) {
      earliest_source[next] = std::min(earliest_source[next], id);
    }
  }
  // Lanes that go back to an earlier region run first, so all others must wait outside this one.
  for (BlockId id = 0; id < starts_.size(); ++id) {
    const Divergence::BlockFacts& facts = divergence_[id];
    if (facts.targets.empty() || facts.targets.front() > id || !leaves(id, facts.targets.front()))
      continue;
    std::ranges::for_each(union_of(facts.targets, facts.warp.waiting), cut);
  }
  return changed;
}

}  // namespace softwarp::ir
