#pragma once

#include <cstdint>
#include <vector>

#include "engine/interpreter/step.h"
#include "ir/kernel.h"

namespace softwarp::engine::interpreter {

/// Where a kernel's registers lie in each warp's register memory.
struct RegisterFile {
  std::vector<Slot> slots;  ///< By register number.
  uint32_t bytes = 0;       ///< For one warp.
  uint32_t words = 0;       ///< 32-bit values for one lane.
};

/// The bytes that a value takes for a whole warp.
constexpr uint32_t slot_bytes(ir::Type type) {
  if (type == ir::Type::Pred) return sizeof(Mask);
  return (type == ir::Type::B64 ? 8 : 4) * kWarpSize;
}

/// Lets registers that are never live together share a slot. PTX names thousands of registers;
/// packed, a block's warps fit the first-level cache.
RegisterFile lay_out_registers(const ir::Kernel& kernel);

}  // namespace softwarp::engine::interpreter
