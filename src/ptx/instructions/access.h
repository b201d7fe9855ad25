#pragma once

#include <string_view>

#include "ptx/lower/instruction.h"

/// What the instructions that access memory have in common.
namespace softwarp::ptx {

inline constexpr std::string_view kMemoryOrders = "relaxed acquire release acq_rel";
inline constexpr std::string_view kMemoryScopes = "cta gpu sys";

/// Takes the modifiers that only steer caches. Returns how many operands they add at the end.
inline size_t take_cache_hints(Instruction& in) {
  in.take_all(
      "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "
      "L2::evict_normal L2::evict_unchanged L2::evict_first L2::evict_last "
      "L2::64B L2::128B L2::256B");
  if (!in.take("L2::cache_hint")) return 0;
  // The policy is the last operand.
  in.operand(0);
  in.read(in.operand_count() - 1, kU64);
  return 1;
}

/// A load, store or atomic, with the address as its first operand.
inline ir::Instruction access_at(ir::Op op, const Address& address, uint32_t element_bytes) {
  return {.op = op,
          .operands = {address.base.value},
          .immediate = address.offset,
          .space = address.space,
          .element_bytes = static_cast<uint8_t>(element_bytes)};
}

/// The rest of cp.async.mbarrier, which is with the other mbarrier instructions.
void arrive_after_copies(Instruction& in);

}  // namespace softwarp::ptx
