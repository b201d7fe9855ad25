#include "engine/interpreter/warpgroup.h"

#include <algorithm>
#include <array>

#include "engine/interpreter/async_work.h"
#include "engine/interpreter/handlers.h"

namespace softwarp::engine::interpreter {
namespace {

constexpr uint32_t kWarpgroupSize = 4;
/// When a warp has queued this many, they are all run.
constexpr size_t kMaxPending = 256;
/// A waiting warp gives the block's others one turn, and the rest of its warpgroup up to this many.
constexpr uint32_t kMaxYields = 3;

WarpgroupQueue& queue_of(const Warp& warp) {
  return async_state_of(warp.block).warpgroup_queues[warp.index];
}

std::span<Warp> warpgroup_of(const Warp& warp) {
  const std::span<Warp> rest = warp.block.warps.subspan(warp.index & ~(kWarpgroupSize - 1));
  return rest.first(std::min<size_t>(rest.size(), kWarpgroupSize));
}

/// Runs what is due in a warp. Other warps that wait for the same instruction with the same B take
/// part, so that B is widened once.
void run_due(Warp& warp) {
  auto& queues = warp.block.async_state->warpgroup_queues;
  const WarpgroupQueue& own = queues[warp.index];
  Mask waiting = 0;
  for (const Warp& each : warp.block.warps)
    waiting |= queues[each.index].due != 0 ? 1U << each.index : 0;
  std::array<uint32_t, kWarpSize> done{};
  std::array<uint32_t, kWarpSize> words_done{};
  for (const PendingMma& mma : std::span(own.pending).first(own.due)) {
    std::array<WarpgroupPart, kWarpSize> parts;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    size_t count = 0;
    for_each_lane(waiting, [&](uint32_t i) {
      if (done[i] == queues[i].due) return;
      const PendingMma& other = queues[i].pending[done[i]];
      if (other.step != mma.step || other.b_descriptor != mma.b_descriptor) return;
      parts[count++] = {&warp.block.warps[i], &other, queues[i].words.data() + words_done[i]};
      words_done[i] += other.registers * kWarpSize;
      ++done[i];
    });
    warp.block.code.simd().warpgroup_mma(std::span(parts).first(count));
  }
  for_each_lane(waiting, [&](uint32_t i) {
    WarpgroupQueue& queue = queues[i];
    queue.pending.erase(queue.pending.begin(), queue.pending.begin() + done[i]);
    queue.words.erase(queue.words.begin(), queue.words.begin() + words_done[i]);
    queue.due -= done[i];
  });
}

}  // namespace

void await_mmas(Warp& warp, uint64_t sets) {
  WarpgroupQueue& queue = queue_of(warp);
  for (size_t i = 0; i < queue.pending.size(); ++i) {
    if ((sets >> warp.block.code.instruction(queue.pending[i].step).register_set & 1) != 0)
      queue.due = std::max(queue.due, i + 1);
  }
  if (queue.due != 0) run_due(warp);
}

const Step* run_warpgroup_mma(const Step* step, Warp& warp) {
  warp.require_all_lanes(step);
  const auto form = ir::WarpgroupForm::of(step->immediate);
  const Code& code = warp.block.code;
  const Slot* operands = code.operands(step, form.operands());
  WarpgroupQueue& queue = queue_of(warp);
  if (queue.pending.size() == kMaxPending) await_mmas(warp, ~uint64_t{0});

  PendingMma& mma = queue.pending.emplace_back();
  mma.step = step;
  mma.group = queue.commits;
  mma.b_descriptor = *warp.at<uint64_t>(operands[0]);
  mma.accumulates = *warp.at<uint32_t>(operands[1]) != 0;
  mma.registers = form.is_sparse;
  operands += 2;
  if (form.a_in_registers != 0) {
    mma.registers += ir::WarpgroupForm::kATiles;
  } else {
    mma.a_descriptor = *warp.at<uint64_t>(*operands++);
  }
  for (const Slot slot : std::span(operands, mma.registers)) {
    const uint32_t* lanes = warp.at<uint32_t>(slot);
    queue.words.insert(queue.words.end(), lanes, lanes + kWarpSize);
  }

  return step + 1;
}

const Step* run_warpgroup_commit(const Step* step, Warp& warp) {
  ++queue_of(warp).commits;
  return step + 1;
}

const Step* run_warpgroup_wait(const Step* step, Warp& warp) {
  WarpgroupQueue& queue = queue_of(warp);
  queue.due = std::ranges::count_if(queue.pending, [&](const PendingMma& mma) {
    return queue.commits - mma.group > static_cast<uint64_t>(step->immediate);
  });
  if (queue.due != 0) {
    ++warp.block.changes;
    const auto is_behind = [](const Warp& other) { return queue_of(other).due == 0; };
    const uint32_t yields = queue.yields++;
    if (yields == 0 || (yields < kMaxYields && std::ranges::any_of(warpgroup_of(warp), is_behind)))
      return warp.yield(step);
    run_due(warp);
  }
  queue.yields = 0;
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
