#include "engine/interpreter/check/sync.h"

#include <algorithm>

namespace softwarp::engine::interpreter {
namespace {

/// For each step, whether `start` leads to it without going back in a loop.
std::vector<bool> find_followers(const ir::Kernel& kernel, size_t start) {
  std::vector<bool> steps;
  std::vector<bool> entered(kernel.blocks.size());
  for (size_t id = 0; id < kernel.blocks.size(); ++id) {
    bool follows = entered[id];
    for (size_t i = 0; i < kernel.blocks[id].instructions.size(); ++i) {
      follows = follows || steps.size() == start;
      steps.push_back(follows);
    }
    if (!follows) continue;
    for (const ir::BlockId next : kernel.blocks[id].successors) entered[next] = true;
  }
  return steps;
}

}  // namespace

SyncChecker::SyncChecker(const BlockState& block, Findings& findings)
    : block_(block), findings_(findings), stores_(block.grid.warps_per_block) {}

void SyncChecker::start() { std::ranges::fill(stores_, std::array<uint32_t, kWarpSize>{}); }

void SyncChecker::stored(const Warp& warp, const Step* step) {
  const auto number = static_cast<uint32_t>(step - block_.code.step(0));
  if (warp.active == kAllLanes) return stores_[warp.index].fill(number);
  for_each_lane(warp.active, [&](uint32_t lane) { stores_[warp.index][lane] = number; });
}

Mask SyncChecker::exited(const Warp& warp) const {
  const uint64_t threads = block_.grid.launch.block.volume() - uint64_t{warp.index} * kWarpSize;
  return (threads >= kWarpSize ? kAllLanes : (1U << threads) - 1) & ~warp.alive;
}

Mask SyncChecker::bypassed(const Warp& warp, Mask lanes, const Step* step) {
  if (lanes == 0) return 0;
  std::vector<bool>& followers = followers_[step];
  if (followers.empty()) followers = find_followers(block_.grid.kernel, step - block_.code.step(0));
  Mask bypassing = 0;
  for_each_lane(lanes, [&](uint32_t lane) {
    const uint32_t store = stores_[warp.index][lane];
    bypassing |= store != 0 && followers[store] ? 1U << lane : 0;
  });
  return bypassing;
}

void SyncChecker::check_barrier(uint32_t waiting) {
  const Warp& leader = block_.warps[first_lane(waiting)];
  const LaneGroup first = leader.at_barrier.front();
  const auto report = [&](const Warp& warp, Mask lanes, auto what) {
    findings_.add("barrier", leader, first.step, first_lane(first.lanes), [&] {
      return Findings::Details{fmt::format("not all threads of the block reach this barrier: {} {}",
                                           Findings::thread(warp, first_lane(lanes)), what())};
    });
  };
  for (const Warp& warp : block_.warps) {
    if (const Mask lanes = bypassed(warp, exited(warp), first.step)) {
      report(warp, lanes, [] { return "went around it"; });
    }
    for (const LaneGroup& group : warp.at_barrier) {
      if (group.step == first.step || group.step->immediate == 0) continue;
      report(warp, group.lanes,
             [&] { return "is at another barrier, at " + block_.code.source(group.step); });
    }
  }
  start();
}

void SyncChecker::check_collective(const Warp& warp, LaneGroup group, Mask present) {
  const Step* step = group.step;
  const Mask* members = warp.at<Mask>(step->operands[1]);
  if (present == kAllLanes &&
      std::all_of(members, members + kWarpSize, [](Mask each) { return each == kAllLanes; })) {
    return;
  }
  const Mask exited_lanes = exited(warp);
  const Mask bypassing = bypassed(warp, exited_lanes, step);
  const bool shuffles = block_.code.instruction(step).op == ir::Op::Shuffle;
  for_each_lane(group.lanes, [&](uint32_t lane) {
    const Mask source = shuffles ? 1U << warp.at<uint32_t>(step->operands[2])[lane] % kWarpSize : 0;
    const Mask missing = members[lane] & (bypassing | (source & exited_lanes));
    if (missing == 0 && (members[lane] >> lane & 1) != 0) return;
    findings_.add("warp-operation", warp, step, lane, [&] {
      return Findings::Details{
          missing != 0
              ? fmt::format("lane {} is in the mask {:#010x}, but does not reach this warp "
                            "operation",
                            first_lane(missing), members[lane])
              : fmt::format("lane {} is not in its own mask, {:#010x}", lane, members[lane])};
    });
  });
}

}  // namespace softwarp::engine::interpreter
