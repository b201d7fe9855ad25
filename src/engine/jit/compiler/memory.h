#pragma once

#include <map>
#include <span>

#include "engine/jit/compiler/addressing.h"

namespace softwarp::engine::jit {

/// Emits the loads, stores and atomics of one basic block.
class MemoryEmitter {
 public:
  MemoryEmitter(Context& context, Fallback& fallback) : c_(context), fallback_(fallback) {}

  /// Emits the first of `rest`, and returns each result as a scalar if uniform, else as a vector.
  /// Later accesses through the same address will share its bounds check.
  Values emit(std::span<const ir::Instruction> rest, Operands operands, const ir::Shape& shape);

 private:
  struct Access;
  struct Checked {
    uint32_t site;
    Placement placement;
    int64_t lowest;
  };

  Values emit_placed(const Access& access, const Placement& placement,
                     llvm::function_ref<Values()> otherwise);
  Values interpret(const Access& access, Fallback::SiteUpdate update);

  Context& c_;
  Fallback& fallback_;
  std::map<const ir::Instruction*, Checked> checked_;
};

}  // namespace softwarp::engine::jit
