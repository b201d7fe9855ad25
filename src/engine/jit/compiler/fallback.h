#pragma once

#include <map>
#include <utility>
#include <vector>

#include "engine/jit/compiler/lanes.h"

namespace softwarp::engine::jit {

/// Emits the slow path: a call that has the interpreter execute one instruction. Compiled code does
/// everything rare that way, faults included, so both tiers report the same errors.
class Fallback {
 public:
  explicit Fallback(Context& context) : c_(context) {}

  /// A site that the interpreter is to point at the memory it accesses.
  struct SiteUpdate {
    Value* site = nullptr;
    uint32_t span = 0;
  };

  /// Returns each result as a scalar if `shape` is uniform, and else as a vector.
  Values interpret(const ir::Instruction& instruction, Operands operands, const ir::Shape& shape,
                   SiteUpdate update);
  Values interpret(const ir::Instruction& instruction, Operands operands, const ir::Shape& shape) {
    return interpret(instruction, operands, shape, {nullptr, 0});
  }
  /// Writes the `lanes` of a register to the interpreter's copy.
  void spill(uint32_t number, const Lanes& value, Value* lanes);
  /// Call this where control flow joins, since the stores emitted so far may not have run.
  void forget_slots() { held_.clear(); }

 private:
  Value* slot(uint32_t number);
  void forget_slot(uint32_t number, ir::Type type);
  /// Spilling is out of line, with one function for each layout, since it is cold and bulky.
  llvm::Function* spiller(const ir::Shape& shape);

  Context& c_;
  std::vector<std::pair<ir::Shape, llvm::Function*>> spillers_;
  /// What some slots are known to hold, by offset. A tile that goes from one of the interpreter's
  /// steps to another then need not be copied at all.
  std::map<uint32_t, Value*> held_;
};

}  // namespace softwarp::engine::jit
