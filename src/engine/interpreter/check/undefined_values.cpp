#include "engine/interpreter/check/undefined_values.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/interpreter/check/bounds.h"
#include "engine/interpreter/check/launch_checker.h"

namespace softwarp::engine::interpreter {
namespace {

using ir::Op;

/// Whether the result may well be defined when only some operands are, as when two halves are
/// packed or a guard is combined with a comparison.
bool selects_bits(Op op) {
  using enum ir::Op;
  return op == And || op == Or || op == PredAnd || op == PredOr || op == PermuteBytes ||
         op == JoinWords;
}

}  // namespace

UndefinedValues::UndefinedValues(const BlockState& block, Findings& findings)
    : block_(block),
      findings_(findings),
      cell_shift_(std::countr_zero(block.grid.checker->facts.shared_cell_bytes)),
      defined_cells_((block.grid.shared_bytes >> cell_shift_) + 1),
      warps_(block.grid.warps_per_block) {}

void UndefinedValues::start() {
  // All but the variables count as defined, so that one search tells when those are complete.
  std::ranges::fill(defined_cells_, 1);
  const auto undefine = [&](uint32_t address, uint32_t bytes) {
    std::fill_n(defined_cells_.begin() + (address >> cell_shift_), bytes >> cell_shift_, 0);
  };
  const Grid& grid = block_.grid;
  for (const auto& each : grid.kernel.shared_variables) undefine(each.address, each.bytes);
  if (grid.launch.dynamic_shared_bytes != 0)
    undefine(grid.kernel.dynamic_shared_base(), grid.launch.dynamic_shared_bytes);
  defined_up_to_ = 0;
  for (WarpValues& warp : warps_) {
    if (std::exchange(warp.count, 0) != 0) std::ranges::fill(warp.registers, Register{});
    warp.local_words.assign(grid.local_bytes / 4, 0);
  }
}

UndefinedValues::Register UndefinedValues::value_of(const Warp& warp, ir::Value value) const {
  const WarpValues& own = warps_[warp.index];
  return value.is_register && own.count != 0 ? own.registers[value.bits] : Register{};
}

void UndefinedValues::assign(const Warp& warp, ir::Value result, Mask lanes,
                             const Register& value) {
  WarpValues& own = warps_[warp.index];
  own.registers.resize(block_.grid.kernel.registers.size());
  Register& target = own.registers[result.bits];
  own.count -= target.undefined != 0 ? 1 : 0;
  target.undefined = (target.undefined & ~lanes) | (value.undefined & lanes);
  own.count += target.undefined != 0 ? 1 : 0;
  if ((value.undefined & lanes) != 0) target.origin = value.origin;
}

Mask UndefinedValues::undefined_lanes(const AccessInfo& store, size_t index) const {
  const ir::Instruction& instruction = block_.code.instruction(store.step);
  return instruction.op == Op::Store
             ? value_of(*store.warp, instruction.operands[1 + index]).undefined
             : 0;
}

void UndefinedValues::load_shared(const WarpAccess<uint32_t>& access,
                                  const UndefinedValues& owner) {
  const uint8_t* defined = owner.defined_cells_.data();
  const uint32_t cells = access.bytes >> cell_shift_;
  if (&owner == this && defined_up_to_ < defined_cells_.size() && defined[defined_up_to_] != 0) {
    const void* next =
        std::memchr(defined + defined_up_to_, 0, defined_cells_.size() - defined_up_to_);
    defined_up_to_ =
        next != nullptr ? static_cast<const uint8_t*>(next) - defined : defined_cells_.size();
  }
  if ((uint64_t{access.highest} + access.bytes) >> cell_shift_ <= owner.defined_up_to_) return;
  uint8_t all = 1;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const uint8_t* first = defined + (access.addresses[lane] >> cell_shift_);
    all &= first[0] & first[cells - 1];
  });
  const ir::Instruction& load = block_.code.instruction(access.step);
  if (all != 0 || !ir::is_access(load.op)) return;
  const uint32_t width = std::max(1U, uint32_t{load.element_bytes} >> cell_shift_);
  for (uint32_t i = 0; i < load.results.size(); ++i) {
    Register value{0, {access.step, ir::Space::Shared}};
    for_each_lane(access.lanes, [&](uint32_t lane) {
      const uint32_t address = access.addresses[lane] + i * load.element_bytes;
      if (std::memchr(defined + (address >> cell_shift_), 1, width) != nullptr) return;
      if (value.undefined == 0) value.origin.address = address;
      value.undefined |= 1U << lane;
    });
    if (value.undefined != 0) assign(*access.warp, load.results[i], value.undefined, value);
  }
}

void UndefinedValues::store_shared(const WarpAccess<uint32_t>& access,
                                   UndefinedValues& owner) const {
  uint8_t* defined = owner.defined_cells_.data();
  const uint32_t cells = access.bytes >> cell_shift_;
  if (warps_[access.warp->index].count == 0) {
    if ((uint64_t{access.highest} + access.bytes) >> cell_shift_ <= owner.defined_up_to_) return;
    return for_each_lane(access.lanes, [&](uint32_t lane) {
      uint8_t* first = defined + (access.addresses[lane] >> cell_shift_);
      *first = 1;
      if (cells > 1) std::memset(first, 1, cells);
    });
  }
  const uint32_t element_bytes = block_.code.instruction(access.step).element_bytes;
  for (uint32_t i = 0; i < cells; ++i) {
    const Mask undefined =
        element_bytes != 0 ? undefined_lanes(access, (i << cell_shift_) / element_bytes) : 0;
    for_each_lane(access.lanes, [&](uint32_t lane) {
      const uint32_t cell = (access.addresses[lane] >> cell_shift_) + i;
      defined[cell] = (undefined >> lane & 1) ^ 1;
      if (defined[cell] == 0) owner.defined_up_to_ = std::min<size_t>(owner.defined_up_to_, cell);
    });
  }
}

void UndefinedValues::define_shared(uint32_t address, uint32_t bytes) {
  if (uint64_t{address} + bytes > block_.grid.shared_bytes) return;
  std::memset(&defined_cells_[address >> cell_shift_], 1, bytes >> cell_shift_);
}

// A word counts as written once any of its bytes is.
void UndefinedValues::access_local(const WarpAccess<uint32_t>& access) {
  std::vector<Mask>& words = warps_[access.warp->index].local_words;
  const ir::Instruction& instruction = block_.code.instruction(access.step);
  if (instruction.op != Op::Load && instruction.op != Op::Store) return;
  const uint32_t width = instruction.element_bytes;
  const bool is_uniform = access.is_uniform();
  for (uint32_t i = 0; i < access.bytes / width; ++i) {
    const Mask undefined = access.writes && width >= 4 ? undefined_lanes(access, i) : 0;
    Register loaded{0, {access.step, ir::Space::Local}};
    for_each_lane(is_uniform ? 1 : access.lanes, [&](uint32_t lane) {
      const Mask lanes = is_uniform ? access.lanes : 1U << lane;
      const uint64_t first = (uint64_t{access.addresses[lane]} + uint64_t{i} * width) / 4;
      const uint64_t last = first + (width - 1) / 4;
      if (last >= words.size()) return;
      if (!access.writes) loaded.undefined |= lanes & ~(words[first] | words[last]);
      for (uint64_t word = first; access.writes && word <= last; ++word)
        words[word] = (words[word] | lanes) & ~(lanes & undefined);
    });
    if (loaded.undefined != 0)
      assign(*access.warp, instruction.results[i], loaded.undefined, loaded);
  }
}

void UndefinedValues::undefine_local(const Warp& warp, const uint32_t* addresses, uint32_t bytes) {
  std::vector<Mask>& words = warps_[warp.index].local_words;
  const uint32_t address = addresses[first_lane(warp.active)];
  Mask lanes = 0;
  for_each_lane(warp.active,
                [&](uint32_t lane) { lanes |= addresses[lane] == address ? 1U << lane : 0; });
  const size_t end = std::min<size_t>((uint64_t{address} + bytes) / 4, words.size());
  for (size_t word = (uint64_t{address} + 3) / 4; word < end; ++word) words[word] &= ~lanes;
}

void UndefinedValues::load_global(const WarpAccess<uint64_t>& access, uint32_t lane) {
  const ir::Instruction& load = block_.code.instruction(access.step);
  for (const ir::Value result : load.results) {
    assign(*access.warp, result, 1U << lane,
           {kAllLanes, {access.step, ir::Space::Global, access.addresses[lane]}});
  }
}

void UndefinedValues::store_global(const WarpAccess<uint64_t>& access) {
  if (warps_[access.warp->index].count == 0) return;
  const ir::Instruction& store = block_.code.instruction(access.step);
  for (size_t i = 1; i < store.operands.size(); ++i) {
    Register value = value_of(*access.warp, store.operands[i]);
    value.undefined &= access.lanes;
    report(access.step, *access.warp, value, "is stored in global memory");
  }
}

void UndefinedValues::report(const Step* use, const Warp& warp, const Register& value,
                             const char* how) {
  const Mask lanes = value.undefined & warp.active;
  if (lanes == 0) return;
  const Origin origin = value.origin;
  findings_.add(
      "uninitialized", warp, origin.step, first_lane(lanes),
      [&] {
        Findings::Details details{
            fmt::format("a value read from memory that was never written {} at {}", how,
                        block_.code.source(use))};
        if (origin.space == ir::Space::Global) details.address = origin.address;
        if (origin.space == ir::Space::Local) details.variable = "a function's local memory";
        if (origin.space == ir::Space::Shared)
          details.variable = describe_shared(block_.grid, static_cast<uint32_t>(origin.address));
        return details;
      },
      origin.space != ir::Space::Global);
}

void UndefinedValues::propagate(const Step* step, const Warp& warp) {
  const ir::Instruction& each = block_.code.instruction(step);
  const auto operand = [&](size_t i) { return value_of(warp, each.operands[i]); };
  Register result;
  const auto include = [&](const Register& value, Mask lanes) {
    if ((value.undefined & lanes) != 0)
      result = {result.undefined | (value.undefined & lanes), value.origin};
  };
  if (each.op == Op::Branch || each.op == Op::Dispatch) {
    report(step, warp, operand(0), "decides a branch");
  } else if (ir::is_access(each.op)) {
    report(step, warp, operand(0), "is used as an address");
  } else if (each.op == Op::Select) {
    const Mask first = *warp.at<Mask>(step->operands[2]);
    include(operand(0), first);
    include(operand(1), ~first);
    include(operand(2), kAllLanes);
  } else if (each.op == Op::Shuffle) {
    const Register value = operand(0);
    const auto* sources = warp.at<uint32_t>(step->operands[2]);
    result.origin = value.origin;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      result.undefined |= ((value.undefined & warp.active) >> sources[lane] % kWarpSize & 1)
                          << lane;
  } else if (ir::is_lane_op(each.op)) {
    Mask in_all = kAllLanes;
    for (size_t i = 0; i < each.operands.size(); ++i) {
      include(operand(i), kAllLanes);
      if (each.operands[i].is_register) in_all &= operand(i).undefined;
    }
    if (selects_bits(each.op)) result.undefined &= in_all;
  }
  for (const ir::Value target : each.results) assign(warp, target, warp.active, result);
}

const Step* UndefinedValues::run_slowly(const Step* step, Warp& warp) {
  is_following_ = true;
  while (step != nullptr && warps_[warp.index].count != 0) {
    propagate(step, warp);
    step = step->run(step, warp);
  }
  is_following_ = false;
  return step;
}

}  // namespace softwarp::engine::interpreter
