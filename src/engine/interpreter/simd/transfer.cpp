#include <bit>
#include <cstring>
#include <type_traits>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/memory.h"
#include "engine/interpreter/simd/lanes.h"

// Loads and stores for a whole warp, with one bounds check. Whatever does not fit the common
// patterns, faults included, goes to the lane-by-lane handlers.

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

enum class Pattern : uint8_t {
  Uniform,     ///< All lanes use the same address.
  Contiguous,  ///< Lane i is at element i of a run that lies wholly in the window.
  Scattered,   ///< Anywhere in one window.
  LocalRow,    ///< The same local address, which is contiguous on the host.
  Other,
};

template <class Address>
struct Plan {
  Pattern pattern;
  std::byte* host;  ///< Of lane 0 if contiguous, else of the first active lane.
  const Address* addresses;
  Address first;

  [[nodiscard]] std::byte* host_of(size_t lane) const {
    return host + static_cast<std::make_signed_t<Address>>(addresses[lane] - first);
  }
};

/// The OR of value(i) over the given lanes.
template <class T, class Value>
T or_of_lanes(Mask lanes, Value value) {
  T bits = 0;
  for (size_t i = 0; i < kWarpSize; ++i) bits |= value(i) & (has_lane<T>(lanes, i) ? ~T{0} : 0);
  return bits;
}

template <class Address, Address Bytes>
Plan<Address> plan_access(const Step* step, const Warp& warp, Access access) {
  const Address* addresses = warp.at<Address>(step->operands[0]);
  const Mask lanes = warp.active;
  const Address lowest_lane = first_lane(lanes);
  const Address first = addresses[lowest_lane];
  const Address start = first + static_cast<Address>(step->immediate);
  const Window window = window_for(step, warp, step->space, start, access);
  const auto plan = [&](Pattern pattern, uint64_t offset = 0) {
    return Plan<Address>{pattern, window.host + offset, addresses, first};
  };
  if (start % Bytes != 0 || !window.holds(start, Bytes)) return plan(Pattern::Other);

  const auto offset = static_cast<Address>(start - window.begin);
  const auto is_uniform = [&] {
    return (step->operands[0] & kConstantSlot) != 0 ||
           or_of_lanes<Address>(lanes, [&](size_t i) { return addresses[i] ^ first; }) == 0;
  };
  if (window.space == ir::Space::Local) {
    if (!is_uniform()) return plan(Pattern::Other);
    return plan(Pattern::LocalRow, uint64_t{offset} / 4 * 4 * kWarpSize + offset % 4);
  }

  // The last lane's address tells which pattern is worth testing for.
  const Address highest_lane = kWarpSize - 1 - std::countl_zero(lanes);
  const Address span = addresses[highest_lane] - first;
  if (span == 0 && is_uniform()) return plan(Pattern::Uniform, offset);
  const Address before = lowest_lane * Bytes;
  if (span == (highest_lane - lowest_lane) * Bytes &&
      window.holds(uint64_t{start} - before, kWarpSize * Bytes) &&
      or_of_lanes<Address>(lanes, [&](size_t i) {
        return addresses[i] ^ (first - before + static_cast<Address>(i) * Bytes);
      }) == 0) {
    return plan(Pattern::Contiguous, offset - before);
  }
  const auto last = static_cast<Address>(window.size - Bytes);
  const auto invalid = or_of_lanes<Address>(lanes, [&](size_t i) {
    const Address distance = addresses[i] - first;
    return distance % Bytes | (distance + offset > last ? Address{1} : 0);
  });
  return plan(invalid == 0 ? Pattern::Scattered : Pattern::Other, offset);
}

/// What one lane moves: Count elements of type T.
template <class T, size_t Count>
struct Unit {
  using Register = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  static constexpr size_t kBytes = sizeof(T) * Count;
  /// The part of it that is contiguous in local memory.
  static constexpr size_t kPiece = kBytes < 4 ? kBytes : 4;

  /// Every lane's unit, lane by lane.
  struct alignas(64) Buffer {
    std::array<T, Count * kWarpSize> elements;
    std::byte* lane(size_t i) { return reinterpret_cast<std::byte*>(&elements[i * Count]); }
  };

  static T element(const std::byte* units, size_t index) {
    T value;
    std::memcpy(&value, units + index * sizeof(T), sizeof(T));
    return value;
  }
};

template <class Body>
void for_active_lanes(Mask lanes, Body body) {
  if (lanes != kAllLanes) return for_each_lane(lanes, body);
  for (size_t i = 0; i < kWarpSize; ++i) body(i);
}

/// Straight into the registers: lanes stored one by one would stall the wide loads that follow.
template <class Address, class T, size_t Count>
void gather(const Step* step, const Warp& warp, const Plan<Address>& plan) {
  using Register = typename Unit<T, Count>::Register;
  using Element [[gnu::may_alias]] = T;
  using Distance = std::make_signed_t<Address>;
  alignas(64) Lanes<Distance> indices;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (size_t i = 0; i < kWarpSize; ++i) {
    const Address distance = has_lane<Address>(warp.active, i) ? plan.addresses[i] - plan.first : 0;
    indices[i] = static_cast<Distance>(distance) >> std::countr_zero(sizeof(T));
  }
  for (size_t k = 0; k < Count; ++k) {
    const auto* elements = reinterpret_cast<const Element*>(plan.host) + k;
    write_lanes(warp.at<Register>(step->results[k]), warp.active,
                [&](size_t i) { return Register{elements[indices[i]]}; });
  }
}

template <class Address, class T, size_t Count>
[[gnu::flatten]] const Step* load(const Step* step, Warp& warp) {
  using U = Unit<T, Count>;
  using Register = typename U::Register;
  const auto plan = plan_access<Address, U::kBytes>(step, warp, Access::Read);
  const auto deliver = [&](const std::byte* units, auto stride) {
    for (size_t k = 0; k < Count; ++k) {
      write_lanes(warp.template at<Register>(step->results[k]), warp.active,
                  [&](size_t i) { return Register{U::element(units, i * stride + k)}; });
    }
  };

  typename U::Buffer buffer;
  const std::byte* units = buffer.lane(0);
  switch (plan.pattern) {
    case Pattern::Other: return run_load(step, warp);
    case Pattern::Uniform: deliver(plan.host, std::integral_constant<size_t, 0>()); return step + 1;
    case Pattern::Contiguous: units = plan.host; break;
    case Pattern::Scattered: gather<Address, T, Count>(step, warp, plan); return step + 1;
    case Pattern::LocalRow:
      for (size_t i = 0; i < kWarpSize; ++i) {
        for (size_t at = 0; at < U::kBytes; at += 4) {
          std::memcpy(buffer.lane(i) + at, plan.host + at * kWarpSize + i * 4, U::kPiece);
        }
      }
      break;
  }
  deliver(units, std::integral_constant<size_t, Count>());
  return step + 1;
}

template <class Address, class T, size_t Count>
[[gnu::flatten]] const Step* store(const Step* step, Warp& warp) {
  using U = Unit<T, Count>;
  const auto plan = plan_access<Address, U::kBytes>(step, warp, Access::Write);
  if (plan.pattern == Pattern::Other) return run_store(step, warp);
  ++warp.block.changes;

  std::array<const typename U::Register*, Count> values{};
  for (size_t k = 0; k < Count; ++k)
    values[k] = warp.at<typename U::Register>(step->operands[1 + k]);
  typename U::Buffer buffer;
  for (size_t i = 0; i < kWarpSize; ++i) {
    for (size_t k = 0; k < Count; ++k)
      buffer.elements[i * Count + k] = static_cast<T>(values[k][i]);
  }

  // Inactive lanes' memory is never written, not even with its old value: others may own it.
  if (plan.pattern == Pattern::LocalRow) {
    for_active_lanes(warp.active, [&](size_t i) {
      for (size_t at = 0; at < U::kBytes; at += 4) {
        std::memcpy(plan.host + at * kWarpSize + i * 4, buffer.lane(i) + at, U::kPiece);
      }
    });
  } else if (plan.pattern != Pattern::Contiguous) {
    for_active_lanes(warp.active,
                     [&](size_t i) { std::memcpy(plan.host_of(i), buffer.lane(i), U::kBytes); });
  } else if (warp.active == kAllLanes) {
    std::memcpy(plan.host, buffer.lane(0), sizeof(buffer.elements));
  } else {
    for_each_lane(warp.active, [&](size_t i) {
      std::memcpy(plan.host + i * U::kBytes, buffer.lane(i), U::kBytes);
    });
  }
  return step + 1;
}

template <class Address, class T>
Handler by_count(const ir::Instruction& instruction) {
  const bool loads = instruction.op == ir::Op::Load;
  switch (loads ? instruction.results.size() : instruction.operands.size() - 1) {
    case 1: return loads ? &load<Address, T, 1> : &store<Address, T, 1>;
    case 2: return loads ? &load<Address, T, 2> : &store<Address, T, 2>;
    default: return loads ? &load<Address, T, 4> : &store<Address, T, 4>;
  }
}

template <class Address>
Handler by_element(const ir::Instruction& instruction) {
  switch (instruction.element_bytes) {
    case 1: return by_count<Address, uint8_t>(instruction);
    case 2: return by_count<Address, uint16_t>(instruction);
    case 4: return by_count<Address, uint32_t>(instruction);
    default: return by_count<Address, uint64_t>(instruction);
  }
}

}  // namespace

[[gnu::flatten]] Handler transfer_handler(const ir::Instruction& instruction) {
  return ir::is_windowed(instruction.space) ? by_element<uint32_t>(instruction)
                                            : by_element<uint64_t>(instruction);
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
