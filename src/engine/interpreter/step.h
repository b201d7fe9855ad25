#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "ir/address.h"
#include "ir/value.h"

namespace softwarp::engine::interpreter {

using ir::kWarpSize;

/// A set of lanes. A predicate register is one of these.
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~0U;

constexpr uint32_t first_lane(Mask lanes) { return std::countr_zero(lanes); }

template <class Body>
void for_each_lane(Mask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(first_lane(lanes));
}

/// Where a value is: a byte offset into the warp's registers or, with the low bit set, into the
/// kernel's constants. A constant is stored for every lane, so handlers need not tell them apart.
using Slot = uint32_t;
inline constexpr Slot kConstantSlot = 1;

struct Step;
class Warp;

/// Does one step for the warp's active lanes. Returns the next, or null when the warp must stop.
using Handler = const Step* (*)(const Step*, Warp&);

/// An instruction, decoded into one cache line. Code::instruction() has the rarely needed rest.
struct alignas(64) Step {
  Handler run = nullptr;
  int64_t immediate = 0;
  std::array<Slot, 5> operands{};
  std::array<Slot, 4> results{};
  std::array<int32_t, 2> targets{};  ///< Relative to this step.
  ir::Space space = ir::Space::Generic;
};

}  // namespace softwarp::engine::interpreter
