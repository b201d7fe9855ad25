#include "engine/interpreter/check/cluster_checker.h"

#include <algorithm>

namespace softwarp::engine::interpreter {
namespace {

using enum ir::MemoryOrder;

template <class Visit>
void for_each_address(const WarpAccess<uint64_t>& access, Visit visit) {
  uint64_t last = ~access.addresses[0];
  for_each_lane(access.lanes, [&](uint32_t lane) {
    if (std::exchange(last, access.addresses[lane]) != access.addresses[lane]) visit(last);
  });
}

bool reaches_other_blocks(const ir::Instruction& access, uint64_t address) {
  return access.scope >= ir::MemoryScope::Device && ir::space_of(address) == ir::Space::Global;
}

}  // namespace

ClusterChecker::ClusterChecker(const BlockState& first)
    : launch_(*first.grid.checker),
      findings_(launch_),
      clocks(first.grid, launch_.facts),
      races(first.grid, launch_.facts, clocks, findings_),
      global(first, clocks, races) {}

void ClusterChecker::start(const BlockState& first) {
  global.start(static_cast<uint32_t>(first.index));
  clocks.start();
  races.start();
  wgmmas_.clear();
}

void ClusterChecker::synchronize_block(const BlockState& block) {
  if (!clocks.synchronize_block(block)) return;
  races.start_epoch();
  global.start_epoch();
}

void ClusterChecker::fence(const Warp& warp, const ir::Instruction& fence) {
  if (fence.order == AsyncProxy) return clocks.fence_proxy(warp);
  clocks.acquire(warp, fence.scope);
  release(warp, fence);
}

void ClusterChecker::release(const Warp& warp, const ir::Instruction& access) {
  if (access.order != Release && access.order != AcquireRelease) return;
  clocks.release(warp);
  if (access.scope >= ir::MemoryScope::Device) global.release(warp);
}

void ClusterChecker::before_strong(const WarpAccess<uint64_t>& access) {
  if (!access.writes) return;
  const Warp& warp = *access.warp;
  const ir::Instruction& instruction = warp.block.code.instruction(access.step);
  const Tickets& tickets = clocks.tickets(clocks.agent_of(warp)).held;
  if (instruction.order != Mbarrier && !launch_.facts.releases && tickets.empty()) return;
  for_each_address(access, [&](uint64_t address) {
    if (instruction.order == Mbarrier)
      return clocks.arrive_at_mbarrier(warp, static_cast<uint32_t>(address));
    clocks.write_flag(warp, address);
    if (!tickets.empty() && reaches_other_blocks(instruction, address))
      inspector->history().releases().release(address, tickets, *launch_.operation);
  });
}

void ClusterChecker::after_strong(const WarpAccess<uint64_t>& access) {
  const Warp& warp = *access.warp;
  const ir::Instruction& instruction = warp.block.code.instruction(access.step);
  if (instruction.order == Mbarrier) {
    return for_each_address(access, [&](uint64_t address) {
      clocks.update_mbarrier(warp, static_cast<uint32_t>(address));
      if (!access.writes) clocks.test_mbarrier(warp, static_cast<uint32_t>(address));
    });
  }
  if (!launch_.facts.at(access.step).acquires) return;
  const bool acquires = instruction.order != Relaxed && instruction.order != Release;
  const Agent agent = clocks.agent_of(warp);
  Knowledge& known = acquires ? clocks.tickets(agent) : clocks.observed_tickets(agent);
  Releases& releases = inspector->history().releases();
  for_each_address(access, [&](uint64_t address) {
    clocks.read_flag(warp, address, acquires);
    if (!reaches_other_blocks(instruction, address)) return;
    Knowledge taken;
    releases.acquire(address, taken.held, *launch_.operation);
    if (instruction.order != Legacy) taken.acquired = taken.held;
    if (!taken.held.empty()) known.join(taken);
    global.observe(address);
  });
}

bool ClusterChecker::leads_wgmma(const Warp& warp) {
  const size_t first = clocks.agent_of(warp) - warp.index % 4;
  wgmmas_.resize(std::max(wgmmas_.size(), first + 4));
  const uint64_t most = std::ranges::max(std::span(wgmmas_).subspan(first, 4));
  return wgmmas_[clocks.agent_of(warp)]++ == most;
}

}  // namespace softwarp::engine::interpreter
