#pragma once

#include <span>

#include "engine/jit/compiler/fallback.h"
#include "engine/jit/compiler/memory.h"

namespace softwarp::engine::jit {

/// Emits the instructions of one basic block that have nothing to do with control flow.
class InstructionEmitter {
 public:
  InstructionEmitter(Context& context, Fallback& fallback)
      : c_(context), fallback_(fallback), memory_(context, fallback) {}

  /// Emits the first of `rest`. For a collective, all live members must be active.
  Results emit(std::span<const ir::Instruction> rest, Operands operands);

 private:
  Context& c_;
  Fallback& fallback_;
  MemoryEmitter memory_;
};

}  // namespace softwarp::engine::jit
