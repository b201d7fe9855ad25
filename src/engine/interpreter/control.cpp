#include <algorithm>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/warp.h"

namespace softwarp::engine::interpreter {
namespace {

/// The spin budget: a spin loop yields after 256 iterations, or after 16 in which the block changed
/// no memory.
constexpr uint32_t kSpinBudget = 256;
constexpr uint32_t kIdleIterationCost = 16;

/// nanosleep's longest sleep, by the manual.
constexpr uint32_t kLongestSleep = 1'000'000;

/// Yields: the active lanes go on at the next step when the warp is next run.
const Step* defer(const Step* step, Warp& warp) {
  // Compiled code cannot yield, so a loop that waits must not pause for it.
  warp.block.pausing.jumps = std::max<uint64_t>(warp.block.pausing.jumps, kSpinBudget / 4);
  warp.block.pausing.yielded = true;
  warp.deferred.push_back({step + 1, warp.active});
  return warp.next_group();
}

}  // namespace

const Step* run_jump(const Step* step, Warp& warp) {
  const Step* target = step + step->targets[0];
  if (target > step) return warp.go_to(target);
  // Every loop has a backward jump, so another block's fault ends even an endless loop. Only the
  // first fault is reported, so this one is never seen.
  if (warp.block.grid.failed.load(std::memory_order_relaxed)) {
    throw Error(Status::LaunchFailure, "another block of the kernel has faulted");
  }
  Pausing& pausing = warp.block.pausing;
  if (pausing.jumps != 0) {
    --pausing.jumps;
  } else if (pausing.points == nullptr || (*pausing.points)[warp.block.code.number(target)]) {
    pausing.paused = true;
    warp.make_ready(target, warp.active);
    return nullptr;
  }
  return warp.go_to(target);
}

const Step* run_branch(const Step* step, Warp& warp) {
  const Mask taken = *warp.at<Mask>(step->operands[0]) & warp.active;
  if (taken == warp.active) return warp.go_to(step + step->targets[0]);
  if (taken == 0) return warp.go_to(step + step->targets[1]);

  const size_t later = step->targets[0] < step->targets[1] ? 1 : 0;
  const Mask left_behind = later == 0 ? taken : warp.active & ~taken;
  warp.make_ready(step + step->targets[later], left_behind);
  warp.active &= ~left_behind;
  return warp.go_to(step + step->targets[1 - later]);
}

const Step* run_dispatch(const Step* step, Warp& warp) {
  const auto* values = warp.at<uint64_t>(step->operands[0]);
  for (Mask rest = warp.active; rest != 0;) {
    const uint64_t value = values[first_lane(rest)];
    const Step* target = warp.block.code.dispatch_target(step, value);
    if (target == nullptr) {
      warp.fault(step, first_lane(rest), Status::InvalidPc,
                 fmt::format("invalid target {:#x} of an indirect call or branch", value));
    }
    Mask same = 0;
    for_each_lane(rest, [&](uint32_t lane) { same |= values[lane] == value ? 1U << lane : 0; });
    warp.make_ready(target, same);
    rest &= ~same;
  }
  return warp.next_group();
}

const Step* run_exit(const Step* /*step*/, Warp& warp) {
  warp.alive &= ~warp.active;
  if (!warp.at_collective.empty()) release_collectives(warp);
  return warp.next_group();
}

const Step* run_trap(const Step* step, Warp& warp) {
  warp.fault(step, first_lane(warp.active), Status::LaunchFailure,
             warp.block.grid.kernel.trap_reasons[step->immediate]);
}

const Step* run_require_aligned(const Step* step, Warp& warp) {
  const Mask failing = warp.active & ~*warp.at<Mask>(step->operands[0]);
  if (failing == 0) return step + 1;
  warp.fault(step, first_lane(failing), Status::MisalignedAddress,
             warp.block.grid.kernel.trap_reasons[step->immediate]);
}

const Step* run_poll(const Step* step, Warp& warp) {
  warp.spin_budget_used += warp.changes_seen == warp.block.changes ? kIdleIterationCost : 1;
  warp.changes_seen = warp.block.changes;
  if (warp.spin_budget_used < kSpinBudget) return step + 1;
  warp.spin_budget_used = 0;
  return defer(step, warp);
}

const Step* run_sleep(const Step* step, Warp& warp) {
  const uint32_t duration = warp.at<uint32_t>(step->operands[0])[first_lane(warp.active)];
  if (duration >= kShortestSleep) {
    warp.wake_time = monotonic_time() + std::min(duration, kLongestSleep);
  }
  return defer(step, warp);
}

const Step* run_barrier(const Step* step, Warp& warp) {
  warp.at_barrier.push_back({step, warp.active});
  return warp.next_group();
}

}  // namespace softwarp::engine::interpreter
