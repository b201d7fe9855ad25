#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/kernel.h"
#include "ptx/lower/linked_units.h"
#include "ptx/lower/parameter_info.h"
#include "ptx/lower/source_locations.h"

namespace softwarp::ptx {

/// No card has more shared memory for a block, or local memory for a thread or frame.
inline constexpr uint32_t kMaxSharedBytes = 1 << 20;
inline constexpr uint32_t kMaxLocalBytes = 512 << 10;
inline constexpr uint32_t kMaxParameterBytes = 32764;

/// Where a kernel's arguments go in its parameter buffer.
std::vector<ParameterInfo> lay_out_parameters(const Signature& kernel);

class Instruction;

/// Emits the IR for one instruction. The rules in ptx/instructions supply it.
using LowerInstruction = void (*)(Instruction&);

/// What the functions of one kernel share while they are lowered.
class KernelLowering {
 public:
  KernelLowering(const LinkedUnits& module, std::span<const uint64_t> variable_addresses,
                 Dim3 shape, bool instrumented, LowerInstruction rules);

  /// Lowers `entry` and all that it may call.
  ir::Kernel run(const Signature& entry) &&;

  [[nodiscard]] uint64_t address_of(Definition definition, Position use) const {
    return units.address_of(definition, use, addresses_);
  }
  /// Queues `function` to be lowered too, and returns its address.
  uint64_t enqueue(const Signature& function, bool through_pointer);
  /// The variable's address in shared memory, which it gets at its first use.
  uint32_t place_in_shared(const Variable& variable);
  /// For the `immediate` of a Trap.
  int64_t add_trap_reason(std::string reason);

  const LinkedUnits& units;
  const Dim3 cluster;
  const LowerInstruction lower_instruction;
  ir::Kernel kernel;
  const ir::Value stack_pointer;
  SourceLocations source_locations;

 private:
  ir::Function lower_or_trap(const Signature& function);

  std::span<const uint64_t> addresses_;
  std::unordered_map<const Signature*, bool> lowered_;
  std::vector<const Signature*> needed_;
  std::vector<const Signature*> possible_;  ///< Reached only through a pointer.
  bool speculating_ = false;
  std::unordered_map<const char*, uint32_t> shared_addresses_;  ///< By the declaration's text.
};

}  // namespace softwarp::ptx
