#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/function.h"

namespace softwarp::ir {

/// A kernel and all that it calls, as one control-flow graph.
///
/// Blocks are in scheduling order: of the lanes that wait, those at the earliest block run next.
/// A join comes after its branches, a loop's exit after its body and a caller after its callees, so
/// that diverged lanes meet again as soon as they can.
struct Kernel {
  std::string name;
  Registers registers;
  std::vector<Block> blocks;
  BlockId entry = 0;
  std::vector<std::string> trap_reasons;

  uint32_t static_shared_bytes = 0;
  uint32_t local_bytes = 0;      ///< For each thread, if no function is entered twice at once.
  bool unbounded_stack = false;  ///< It recurses or uses alloca.

  /// Aligned for the strictest user, a swizzled tensor-core tile.
  [[nodiscard]] uint32_t dynamic_shared_base() const {
    return kReservedSharedBytes + (static_shared_bytes + 1023) / 1024 * 1024;
  }
};

}  // namespace softwarp::ir
