#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/function.h"

namespace softwarp::ir {

struct SharedVariable {
  std::string name;
  uint32_t address = 0;
  uint32_t bytes = 0;
};

/// In an instrumented kernel, each shared or local variable has a red zone of this size around it.
inline constexpr uint32_t kRedZoneBytes = 128;

/// A kernel and all that it calls, as one control-flow graph.
///
/// Blocks are in scheduling order: of the lanes that wait, those at the earliest block run next. A
/// join comes after its branches, a loop's exit after its body and a caller after its callees, so
/// that diverged lanes reconverge as soon as they can.
struct Kernel {
  std::string name;
  Registers registers;
  std::vector<Block> blocks;
  BlockId entry = 0;
  std::vector<std::string> trap_reasons;
  /// Places in the program's source, such as "a.cuh:3, inlined at b.cu:20". The first is unknown.
  std::vector<std::string> source_locations{""};
  std::vector<SharedVariable> shared_variables;  ///< In the order of their addresses.

  bool instrumented = false;  ///< Whether it was lowered for the checker.
  uint32_t static_shared_bytes = 0;
  uint32_t shared_red_zone_bytes = 0;  ///< The red zones among them, which a card does not have.
  uint32_t local_bytes = 0;      ///< For each thread, if no function is entered twice at once.
  bool unbounded_stack = false;  ///< It recurses or uses alloca.

  [[nodiscard]] size_t instruction_count() const {
    size_t count = 0;
    for (const Block& block : blocks) count += block.instructions.size();
    return count;
  }

  /// Where dynamic shared memory starts. A swizzled tensor-core tile needs 1024-byte alignment.
  [[nodiscard]] uint32_t dynamic_shared_base() const {
    const uint32_t end = static_shared_bytes + (instrumented ? kRedZoneBytes : 0);
    return kReservedSharedBytes + (end + 1023) / 1024 * 1024;
  }
};

}  // namespace softwarp::ir
