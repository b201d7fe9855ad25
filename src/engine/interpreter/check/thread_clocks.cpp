#include "engine/interpreter/check/thread_clocks.h"

#include <algorithm>
#include <cstring>

#include "ir/semantics/atomic.h"

namespace softwarp::engine::interpreter {
namespace {

uint64_t read_mbarrier(const Warp& warp, uint32_t address) {
  const uint32_t rank = address >> ir::kRankShift;
  const uint32_t offset = ir::in_block(address, 0);
  uint64_t state = 0;
  if (rank < warp.block.cluster.size() && offset + sizeof state <= warp.block.grid.shared_bytes)
    std::memcpy(&state, warp.block.cluster[rank]->shared + offset, sizeof state);
  return state;
}

}  // namespace

void ThreadClocks::Clock::raise(Agent agent, uint64_t time) {
  if (agent >= times.size()) times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

void ThreadClocks::Clock::join_times(const Clock& other) {
  if (other.times.size() > times.size()) times.resize(other.times.size());
  for (size_t i = 0; i < other.times.size(); ++i) times[i] = std::max(times[i], other.times[i]);
}

void ThreadClocks::Clock::join(const Clock& other) {
  join_times(other);
  tickets.join(other.tickets);
}

void ThreadClocks::Clock::clear() {
  times.clear();
  tickets = {};
}

ThreadClocks::ThreadClocks(const Grid& grid, const KernelFacts& facts)
    : warps_per_block_(grid.warps_per_block),
      joins_at_barriers_(facts.is_asynchronous || facts.acquires || facts.releases ||
                         grid.launch.cluster.volume() > 1),
      warps_(grid.warps_per_block * grid.launch.cluster.volume()) {}

void ThreadClocks::start() {
  epoch_ = ++now_;
  if (!joins_at_barriers_) return;
  agents_ = 2 * warps_.size();
  for (WarpClocks& warp : warps_) {
    for (Clock* clock : {&warp.clock, &warp.observed, &warp.wgmma_issues}) clock->clear();
    warp.released_at = 0;
    warp.queues = {};
  }
  barriers_.clear();
  cluster_barrier_.clear();
  for (Clock& flag : flags_) flag.clear();
  mbarriers_.clear();
}

bool ThreadClocks::precedes(Moment earlier, uint32_t earlier_lane, uint32_t lane) const {
  return !lanes_.empty() && earlier.time < lanes_[earlier.agent * kWarpSize + lane][earlier_lane];
}

void ThreadClocks::synchronize_lanes(const Warp& warp, Mask lanes, const Mask* members) {
  const Agent agent = agent_of(warp);
  ++now_;
  if ((members[first_lane(lanes)] & warp.alive) == warp.alive)
    return warps_[agent].clock.raise(agent, now_);
  lanes_.resize(warps_.size() * kWarpSize);
  for_each_lane(lanes, [&](uint32_t lane) {
    auto& times = lanes_[agent * kWarpSize + lane];
    for_each_lane(members[lane], [&](uint32_t other) { times[other] = now_; });
  });
}

bool ThreadClocks::synchronize_block(const BlockState& block) {
  ++now_;
  if (joins_at_barriers_) {
    scratch_.clear();
    for (const Warp& warp : block.warps) {
      scratch_.join(warps_[agent_of(warp)].clock);
      scratch_.raise(agent_of(warp), now_);
    }
    for (const Warp& warp : block.warps) warps_[agent_of(warp)].clock = scratch_;
  }
  if (block.cluster.size() > 1) return false;
  epoch_ = now_;
  return true;
}

void ThreadClocks::release_to(Clock& object, const Warp& warp) {
  object.join(warps_[agent_of(warp)].clock);
  object.raise(agent_of(warp), ++now_);
}

void ThreadClocks::arrive_at_barrier(const Warp& warp, uint32_t barrier) {
  barriers_.resize(warp.block.cluster.size() * kBarriers);
  release_to(barriers_[warp.block.rank * kBarriers + barrier], warp);
}

void ThreadClocks::leave_barrier(const Warp& warp, uint32_t barrier) {
  if (barriers_.empty()) return;
  warps_[agent_of(warp)].clock.join(barriers_[warp.block.rank * kBarriers + barrier]);
}

void ThreadClocks::arrive_in_cluster(const Warp& warp) { release_to(cluster_barrier_, warp); }

void ThreadClocks::leave_cluster_barrier(const Warp& warp) {
  for (const BlockState* block : warp.block.cluster) {
    for (const Warp& other : block->warps) {
      // A warp that exits has arrived.
      if (other.alive == 0 && other.cluster_arrivals < warp.cluster_arrivals)
        release_to(cluster_barrier_, other);
    }
  }
  warps_[agent_of(warp)].clock.join(cluster_barrier_);
}

void ThreadClocks::release(const Warp& warp) { warps_[agent_of(warp)].released_at = ++now_; }

void ThreadClocks::acquire(const Warp& warp, ir::MemoryScope scope) {
  WarpClocks& own = warps_[agent_of(warp)];
  own.clock.join_times(own.observed);
  if (scope < ir::MemoryScope::Device) return;
  own.clock.tickets.held.join(own.observed.tickets.held);
  own.clock.tickets.acquired = own.clock.tickets.held;
}

void ThreadClocks::fence_proxy(const Warp& warp) {
  Clock& clock = warps_[agent_of(warp)].clock;
  clock.raise(proxy_agent(agent_of(warp)), ++now_);
  for (Agent other = 0; other < warps_.size(); ++other)
    clock.raise(proxy_agent(other), std::max(epoch_, clock[other]));
}

ThreadClocks::Clock& ThreadClocks::flag_at(uint64_t address) {
  flags_.resize(kFlagSlots);
  return flags_[address % kFlagSlots];
}

// Other warps' accesses are passed on without a further fence, as code from before the memory model
// expects when it fences, synchronises the block, and has one thread set the flag.
void ThreadClocks::write_flag(const Warp& warp, uint64_t address) {
  const Agent agent = agent_of(warp);
  const WarpClocks& own = warps_[agent];
  if (own.released_at == 0) return;
  Clock& flag = flag_at(address);
  const uint64_t released = std::max(flag[agent], own.released_at);
  flag.join(own.clock);
  flag.raise(agent, released);
  flag.times[agent] = released;
}

void ThreadClocks::read_flag(const Warp& warp, uint64_t address, bool acquires) {
  if (flags_.empty()) return;
  WarpClocks& own = warps_[agent_of(warp)];
  (acquires ? own.clock : own.observed).join(flag_at(address));
}

ThreadClocks::Mbarrier& ThreadClocks::mbarrier_at(const Warp& warp, uint32_t address) {
  const auto [place, is_new] = mbarriers_.try_emplace(address);
  if (is_new) {
    place->second.phase = read_mbarrier(warp, address) >> ir::semantics::kMbarrierPhaseBit;
    place->second.copies.agent = agents_++;
  }
  return place->second;
}

void ThreadClocks::arrive_at_mbarrier(const Warp& warp, uint32_t mbarrier) {
  update_mbarrier(warp, mbarrier);  // It may have been initialised again.
  release_to(mbarrier_at(warp, mbarrier).pending, warp);
}

void ThreadClocks::update_mbarrier(const Warp& warp, uint32_t mbarrier) {
  Mbarrier& own = mbarrier_at(warp, mbarrier);
  const uint64_t phase = read_mbarrier(warp, mbarrier) >> ir::semantics::kMbarrierPhaseBit;
  if (std::exchange(own.phase, phase) != phase) own.completed.join(own.pending);
}

void ThreadClocks::test_mbarrier(const Warp& warp, uint32_t mbarrier) {
  warps_[agent_of(warp)].clock.join(mbarrier_at(warp, mbarrier).completed);
}

Moment ThreadClocks::issue_to_mbarrier(const Warp& warp, uint32_t mbarrier) {
  arrive_at_mbarrier(warp, mbarrier);
  Mbarrier& own = mbarrier_at(warp, mbarrier);
  own.pending.raise(own.copies.agent, ++own.copies.commits);
  return {own.copies.agent, own.copies.commits - 1};
}

// A wgmma is one operation of four warps, so they share an agent.
ThreadClocks::Queue& ThreadClocks::queue_of(const Warp& warp, Pipeline pipeline) {
  const auto index = static_cast<size_t>(pipeline);
  Queue& queue = warps_[agent_of(warp)].queues[index];
  if (queue.agent != kNoAgent) return queue;
  Queue& first = pipeline == Pipeline::Warpgroup ? warps_[warpgroup_of(warp)].queues[index] : queue;
  if (first.agent == kNoAgent) first.agent = agents_++;
  queue.agent = first.agent;
  return queue;
}

Moment ThreadClocks::issue(const Warp& warp, Pipeline pipeline) {
  const Queue& queue = queue_of(warp, pipeline);
  return {queue.agent, queue.commits};
}

void ThreadClocks::commit(const Warp& warp, Pipeline pipeline) {
  ++queue_of(warp, pipeline).commits;
  if (pipeline == Pipeline::Warpgroup) release_to(warps_[warpgroup_of(warp)].wgmma_issues, warp);
}

void ThreadClocks::wait(const Warp& warp, Pipeline pipeline, uint64_t pending) {
  const Queue& queue = queue_of(warp, pipeline);
  Clock& clock = warps_[agent_of(warp)].clock;
  clock.raise(queue.agent, queue.commits - std::min(pending, queue.commits));
  // It cannot complete before all four have issued it, so one of them may free a stage for all.
  if (pipeline == Pipeline::Warpgroup) clock.join(warps_[warpgroup_of(warp)].wgmma_issues);
}

void ThreadClocks::signal_when_done(const Warp& warp, uint32_t mbarrier) {
  const Queue& queue = queue_of(warp, Pipeline::TensorCore);
  arrive_at_mbarrier(warp, mbarrier);
  mbarrier_at(warp, mbarrier).pending.raise(queue.agent, queue.commits);
}

bool ThreadClocks::has_completed(const Warp& warp, Moment wgmma) const {
  const Agent first = warpgroup_of(warp);
  for (Agent each = first; each < std::min<size_t>(first + 4, warps_.size()); ++each) {
    if (precedes(wgmma, each)) return true;
  }
  return false;
}

}  // namespace softwarp::engine::interpreter
