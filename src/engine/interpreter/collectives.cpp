#include <algorithm>
#include <array>
#include <utility>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/instrumentation.h"
#include "engine/interpreter/warp.h"
#include "ir/lane_op.h"

// Operand 0 of a collective is what each lane contributes, and operand 1 its member mask.

namespace softwarp::engine::interpreter {
namespace {

using Words = std::array<uint32_t, kWarpSize>;

/// Sets out[lane] to `compute(the lane's present members)`, calling it once for consecutive lanes
/// with the same members.
template <class Compute>
void for_each_member_set(Mask lanes, const Mask* members, Mask present, Words& out,
                         Compute compute) {
  Mask peers = 0;
  uint32_t result = 0;
  for_each_lane(lanes, [&](uint32_t lane) {
    const Mask own = (members[lane] & present) | 1U << lane;
    if (own != peers) result = compute(peers = own);
    out[lane] = result;
  });
}

/// Gives `group` its results. `values` holds operand 0 of all the `present` lanes.
void complete(const Warp& warp, LaneGroup group, Mask present, const void* values) {
  const Step* step = group.step;
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  const Mask* members = warp.at<Mask>(step->operands[1]);
  const auto* words = static_cast<const uint32_t*>(values);
  if (warp.block.observer) warp.block.observer->on_collective(warp, group, present);
  Words out{};
  if (instruction.op == ir::Op::Ballot) {
    for (uint32_t i = 0; i < kWarpSize; ++i) out[i] = words[0] & present & members[i];
  } else if (instruction.op == ir::Op::Shuffle) {
    const auto* sources = warp.at<uint32_t>(step->operands[2]);
    for (uint32_t i = 0; i < kWarpSize; ++i) out[i] = words[sources[i] % kWarpSize];
  } else if (instruction.op == ir::Op::Match) {
    const auto* keys = static_cast<const uint64_t*>(values);
    for_each_lane(group.lanes, [&](uint32_t lane) {
      for_each_lane(members[lane] & present, [&](uint32_t other) {
        out[lane] |= keys[other] == keys[lane] ? 1U << other : 0;
      });
    });
  } else {
    const ir::Evaluator combine = ir::lane_op_info(instruction.combine, ir::Type::B32).evaluate;
    for_each_member_set(group.lanes, members, present, out, [&](Mask peers) {
      uint64_t total = words[first_lane(peers)];
      for_each_lane(peers & (peers - 1), [&](uint32_t i) { total = combine(total, words[i], 0); });
      return static_cast<uint32_t>(total);
    });
  }

  auto* result = warp.at<uint32_t>(step->results[0]);
  if (group.lanes == kAllLanes) {
    std::ranges::copy(out, result);
  } else {
    for_each_lane(group.lanes, [&](uint32_t lane) { result[lane] = out[lane]; });
  }
}

/// The parked lanes whose live members are all parked too, with the same operation and mask.
Mask find_ready_lanes(const Warp& warp) {
  std::array<std::pair<ir::Op, Mask>, kWarpSize> requests{};
  Mask parked = 0;
  for (const LaneGroup& group : warp.at_collective) {
    const ir::Op op = warp.block.code.instruction(group.step).op;
    const Mask* members = warp.at<Mask>(group.step->operands[1]);
    for_each_lane(group.lanes, [&](uint32_t lane) { requests[lane] = {op, members[lane]}; });
    parked |= group.lanes;
  }
  Mask ready = 0;
  for_each_lane(parked, [&](uint32_t lane) {
    const Mask peers = requests[lane].second & warp.alive;
    if ((ready >> lane & 1) != 0 || (peers & ~parked) != 0) return;
    bool agreed = true;
    for_each_lane(peers,
                  [&](uint32_t other) { agreed = agreed && requests[other] == requests[lane]; });
    if (agreed) ready |= peers | 1U << lane;
  });
  return ready;
}

/// Operand 0 of lanes that wait at different steps, in the layout of one register of each type.
struct Contributions {
  Mask predicates = 0;
  Words words{};
  std::array<uint64_t, kWarpSize> keys{};

  void add(ir::Type type, uint32_t lane, uint64_t bits) {
    if (type == ir::Type::Pred) predicates |= static_cast<Mask>(bits) << lane;
    words[lane] = static_cast<uint32_t>(bits);
    keys[lane] = bits;
  }

  [[nodiscard]] const void* as(ir::Type type) const {
    if (type == ir::Type::Pred) return &predicates;
    return type == ir::Type::B32 ? static_cast<const void*>(words.data()) : keys.data();
  }
};

}  // namespace

const Step* run_collective(const Step* step, Warp& warp) {
  Mask awaited = 0;
  if (warp.active != warp.alive) {
    const Mask* members = warp.at<Mask>(step->operands[1]);
    for_each_lane(warp.active, [&](uint32_t lane) { awaited |= members[lane]; });
  }
  if ((awaited & warp.alive & ~warp.active) == 0) {
    complete(warp, {step, warp.active}, warp.active, warp.at<void>(step->operands[0]));
    return step + 1;
  }
  warp.at_collective.push_back({step, warp.active});
  release_collectives(warp);
  return warp.next_group();
}

void release_collectives(Warp& warp) {
  const Mask ready = find_ready_lanes(warp);
  if (ready == 0) return;
  const auto type_at = [&](const Step* step) {
    return warp.block.code.instruction(step).operands[0].type;
  };

  Contributions contributions;
  for (const LaneGroup& group : warp.at_collective) {
    const ir::Type type = type_at(group.step);
    for_each_lane(group.lanes, [&](uint32_t lane) {
      contributions.add(type, lane, warp.get(group.step->operands[0], type, lane));
    });
  }
  for (LaneGroup& group : warp.at_collective) {
    const Mask lanes = group.lanes & ready;
    if (lanes == 0) continue;
    complete(warp, {group.step, lanes}, ready, contributions.as(type_at(group.step)));
    warp.make_ready(group.step + 1, lanes);
    group.lanes &= ~lanes;
  }
  std::erase_if(warp.at_collective, [](const LaneGroup& group) { return group.lanes == 0; });
}

}  // namespace softwarp::engine::interpreter
