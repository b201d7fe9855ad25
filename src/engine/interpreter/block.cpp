#include "engine/interpreter/block.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>

#include "engine/interpreter/async_work.h"
#include "engine/interpreter/instrumentation.h"
#include "support/align.h"
#include "support/shuffle.h"

namespace softwarp::engine::interpreter {
namespace {

/// A block whose warps spin but keep changing memory still yields after this many rounds.
constexpr int kRoundsPerTurn = 16;
constexpr uint64_t kJumpsToBreakpoint = 4096;

size_t local_bytes_per_warp(const Grid& grid) { return size_t{grid.local_bytes} * kWarpSize; }

}  // namespace

Block::Block(const Grid& grid, const Code& code, RegionCache& regions)
    : memory_(grid.shared_bytes + 2 * kSharedPadding +
              grid.warps_per_block * (code.register_bytes() + local_bytes_per_warp(grid))),
      state_{grid, code, regions, memory_.data() + kSharedPadding} {
  std::byte* registers = state_.shared + grid.shared_bytes + kSharedPadding;
  std::byte* local = registers + size_t{grid.warps_per_block} * code.register_bytes();
  warps_.reserve(grid.warps_per_block);
  for (uint32_t i = 0; i < grid.warps_per_block; ++i) {
    warps_.emplace_back(state_, i, registers + size_t{i} * code.register_bytes(),
                        local + i * local_bytes_per_warp(grid));
  }
  state_.warps = warps_;
  if (const auto* hooks = code.instrumentation()) state_.observer = hooks->make_observer(state_);
}

void Block::prepare(uint64_t index, Dim3 position) {
  state_.index = index;
  state_.position = position;
  std::fill_n(barriers_.begin(), barriers_in_use_, Barrier{});
  state_.ended = false;
  for (Warp& warp : warps_) {
    warp.copies.clear();
    warp.cluster_arrivals = 0;
  }
}

void Block::make_runnable(Warp& warp, const Step* step, Mask lanes) {
  warp.alive |= lanes;
  warp.make_ready(step, lanes);
  runnable_ = live_ |= 1U << warp.index;
}

void Block::start(uint64_t index, Dim3 position) {
  const Launch& launch = state_.grid.launch;
  prepare(index, position);
  if (state_.grid.shuffle) {
    shuffle(index);
    poison(state_.shared, state_.grid.shared_bytes);
  }
  std::memset(state_.shared, 0, ir::kZeroedSharedBytes);
  if (state_.observer) state_.observer->on_start();
  for (Warp& warp : warps_) {
    const uint64_t threads = launch.block.volume() - uint64_t{warp.index} * kWarpSize;
    make_runnable(warp, state_.code.entry(),
                  threads >= kWarpSize ? kAllLanes : (1U << threads) - 1);
  }
}

void Block::shuffle(uint64_t index) {
  const std::span order = std::span(warp_order_).first(warps_.size());
  std::iota(order.begin(), order.end(), 0);
  SplitMix(state_.grid.shuffle->seed, index).derange(order);
  poison(warps_.front().local, warps_.size() * local_bytes_per_warp(state_.grid));
}

uint32_t Block::next_in_round() const {
  if (!state_.grid.shuffle) return first_lane(round_);
  return *std::ranges::find_if(warp_order_, [&](uint8_t i) { return (round_ >> i & 1) != 0; });
}

void Block::step_through(Warp& warp) {
  const Step* const breakpoint = breakpoint_;
  const Step* step = warp.begin_turn();
  uint64_t count = 0;
  for (; step != nullptr && step != breakpoint; ++count) step = step->run(step, warp);
  step_count_ += count;
  if (step == nullptr) return;
  warp.make_ready(step, warp.active);
  state_.pausing.paused = true;
}

bool Block::run_until(const Step* step) {
  state_.pausing = {.jumps = kJumpsToBreakpoint};
  breakpoint_ = step;
  const bool ended = run();
  breakpoint_ = nullptr;
  state_.pausing = {};
  return ended;
}

bool Block::run() {
  int rounds = 0;
  while (live_ != 0) {
    if (runnable_ == 0) report_deadlock();
    const uint64_t changes = state_.changes;
    Pausing& pausing = state_.pausing;
    bool deferred = false;
    bool is_entering = false;
    for (round_ = round_ != 0 ? round_ : runnable_; round_ != 0;) {
      Warp& warp = warps_[next_in_round()];
      if (state_.grid.shuffle) {
        step_through(warp);
      } else {
        warp.run();
      }
      if (!std::exchange(pausing.paused, false)) {
        deferred = handle_stop(warp) || deferred;
      } else if (pausing.points != nullptr) {
        is_entering = true;  // The other warps have to get to such a point too.
      } else {
        pausing.paused = true;
        return false;
      }
      round_ &= ~(1U << warp.index);
    }
    pausing.paused = is_entering || (live_ != 0 && pausing.barriers == 0);
    if (pausing.paused) return false;
    if (deferred && (state_.changes == changes || ++rounds == kRoundsPerTurn)) return false;
  }
  finish();
  return true;
}

void Block::finish() {
  state_.compiled_warps = 0;
  if (state_.async_state) finish_async_work(state_);
  state_.ended = state_.cluster.size() > 1;
}

bool Block::is_settled() const {
  const auto is_in_one_piece = [&](const Warp& warp) {
    if (!warp.deferred.empty() || !warp.at_collective.empty()) return false;
    return warp.at_barrier.empty() ||
           (warp.at_barrier.front().lanes == warp.alive &&
            ir::is_syncthreads(state_.code.instruction(warp.at_barrier.front().step)));
  };
  return barriers_[0].arrived == static_cast<uint32_t>(std::popcount(barriers_[0].waiting)) &&
         std::ranges::all_of(warps_, is_in_one_piece);
}

void Block::withdraw() {
  for (Warp& warp : warps_) {
    while (warp.next_group() != nullptr) {
    }
    warp.at_barrier.clear();
    warp.alive = 0;
  }
  barriers_[0] = {};
  state_.compiled_warps = live_;
  live_ = runnable_ = round_ = 0;
}

bool Block::pass_barrier(const Warp& warp, const Step* step) {
  const WarpSet own = 1U << warp.index;
  const uint32_t lane = first_lane(warp.active);
  const uint32_t id = warp.at<uint32_t>(step->operands[0])[lane];
  const uint32_t expected = divide_up(warp.at<uint32_t>(step->operands[1])[lane], kWarpSize);
  const bool waits = state_.code.instruction(step).op == ir::Op::BarrierSync;
  // Compiled code counts the arrivals at __syncthreads() itself.
  if (id >= barriers_.size() || (id == 0 && !waits)) return false;
  Barrier& barrier = barriers_[id];
  if (((released_ | barrier.waiting) & own) == 0) {
    barriers_in_use_ = std::max(barriers_in_use_, id + 1);
    barrier.expected = expected;
    ++barrier.arrived;
    barrier.waiting |= waits ? own : 0;
    ++state_.changes;
  }
  if (barrier.is_complete(state_.compiled_warps)) released_ |= std::exchange(barrier, {}).waiting;
  return !waits || (std::exchange(released_, released_ & ~own) & own) != 0;
}

uint32_t Block::rewind_named_barriers() {
  for (Barrier& barrier : std::span(barriers_).first(barriers_in_use_)) {
    for_each_lane(barrier.waiting, [&](uint32_t i) {
      Warp& warp = warps_[i];
      const auto is_named = [&](const LaneGroup& group) {
        return ir::is_resumable_wait(state_.code.instruction(group.step));
      };
      if (!std::ranges::all_of(warp.at_barrier, is_named)) return;
      for (const LaneGroup& group : std::exchange(warp.at_barrier, {}))
        make_runnable(warp, group.step, group.lanes);
      barrier.waiting &= ~(1U << i);
      --barrier.arrived;
    });
  }
  return std::exchange(released_, 0);
}

bool Block::handle_stop(Warp& warp) {
  if (std::exchange(warp.has_yielded, false) || !warp.deferred.empty()) return true;
  runnable_ &= ~(1U << warp.index);
  if (warp.alive == 0) {
    // Threads that have exited no longer hold up a barrier.
    live_ &= ~(1U << warp.index);
    for (Barrier& barrier : std::span(barriers_).first(barriers_in_use_)) {
      release_if_complete(barrier);
    }
  } else if (warp.at_collective.empty()) {
    arrive(warp);
  }
  return false;
}

// A barrier counts warps, and a warp arrives when all its live threads have (PTX ISA, "bar").
void Block::arrive(Warp& warp) {
  const auto operand = [&](const LaneGroup& group, size_t i) {
    return warp.at<uint32_t>(group.step->operands[i])[first_lane(group.lanes)];
  };
  const LaneGroup first = warp.at_barrier.front();
  const uint32_t id = operand(first, 0);
  if (id >= barriers_.size()) {
    warp.fault(first.step, first_lane(first.lanes), Status::IllegalInstruction,
               fmt::format("barrier {} does not exist; a block has {}", id, barriers_.size()));
  }
  if (std::ranges::any_of(warp.at_barrier, [&](const auto& g) { return operand(g, 0) != id; })) {
    return;  // Its lanes are at different barriers, which is a deadlock.
  }

  barriers_in_use_ = std::max(barriers_in_use_, id + 1);
  Barrier& barrier = barriers_[id];
  barrier.expected = divide_up(operand(first, 1), kWarpSize);
  ++barrier.arrived;
  if (state_.observer) state_.observer->on_barrier_arrival(warp, id, barrier.expected != 0);
  bool waits = false;
  for (const LaneGroup& group : warp.at_barrier) {
    const ir::Instruction& instruction = state_.code.instruction(group.step);
    waits = waits || instruction.op == ir::Op::BarrierSync;
    if (instruction.results.empty()) continue;
    barrier.votes += std::popcount(*warp.at<Mask>(group.step->operands[2]) & group.lanes);
  }
  if (waits) {
    barrier.waiting |= 1U << warp.index;
  } else {
    resume(warp, 0);
  }
  release_if_complete(barrier);
}

void Block::release_if_complete(Barrier& barrier) {
  if (!barrier.is_complete(live_)) return;
  if (state_.observer) {
    state_.observer->on_barrier_release(&barrier - barriers_.data(), barrier.waiting,
                                        barrier.waiting == live_, barrier.expected != 0);
  }
  if (barrier.waiting != 0 && state_.pausing.barriers != 0) --state_.pausing.barriers;
  for_each_lane(barrier.waiting, [&](uint32_t i) { resume(warps_[i], barrier.votes); });
  barrier = {};
}

void Block::resume(Warp& warp, uint32_t votes) {
  for (const LaneGroup& group : warp.at_barrier) {
    if (!state_.code.instruction(group.step).results.empty()) {
      auto* result = warp.at<uint32_t>(group.step->results[0]);
      for_each_lane(group.lanes, [&](uint32_t lane) { result[lane] = votes; });
    }
    warp.make_ready(group.step + 1, group.lanes);
  }
  warp.at_barrier.clear();
  runnable_ |= 1U << warp.index;
}

void Block::report_deadlock() const {
  // A warp stuck at a collective is the likely cause, and the barrier only a consequence.
  auto warp = std::ranges::find_if(warps_, [](const Warp& w) { return !w.at_collective.empty(); });
  const bool in_warp = warp != warps_.end();
  if (!in_warp) warp = warps_.begin() + first_lane(live_);
  const LaneGroup group = in_warp ? warp->at_collective.front() : warp->at_barrier.front();
  warp->fault(group.step, first_lane(group.lanes), Status::LaunchFailure,
              in_warp ? "deadlock: not every lane in the member mask reaches this warp operation"
                      : "deadlock: not every expected thread reaches this barrier");
}

}  // namespace softwarp::engine::interpreter
