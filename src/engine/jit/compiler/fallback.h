#pragma once

#include <functional>
#include <map>

#include "engine/jit/compiler/outliner.h"

namespace softwarp::engine::jit {

/// An instruction, with its operands and the nodes that its results go to.
struct Operation {
  const ir::Instruction* instruction;
  Nodes operands;
  Nodes results;
};

/// Emits the slow path: a call that has the interpreter execute one instruction. Compiled code does
/// everything rare that way, faults included, so both tiers report the same errors.
///
/// While compiled code runs, the interpreter's registers hold nothing live, so they are free to
/// carry operands and results.
class Fallback {
 public:
  Fallback(Context& context, Graph& graph, Outliner& outliner)
      : c_(context), graph_(graph), outliner_(outliner) {}

  /// Emits the call, and returns each result as a vector, or as a scalar if its shape is uniform.
  using Call = std::function<Values()>;
  /// Evaluates what the call needs here, so that the call itself can be inside a branch.
  Call prepare(const Operation& operation);
  /// Makes the call here, and sets the results.
  void interpret(const Operation& operation);
  /// Call this where the interpreter may have run some other instruction.
  void forget_slots() { held_.clear(); }

 private:
  [[nodiscard]] uint32_t slot(ir::Value value) const;
  Value* slot_at(ir::Value value);
  void forget_slot(ir::Value value);
  Values call(const Operation& operation);

  Context& c_;
  Graph& graph_;
  Outliner& outliner_;
  /// What some slots are known to hold, by offset. A tile that goes from one of the interpreter's
  /// steps to another then need not be copied at all.
  std::map<uint32_t, Value*> held_;
};

/// Gives each result its base, or its lanes if it varies.
void set_results(const Nodes& results, llvm::ArrayRef<Value*> values);

}  // namespace softwarp::engine::jit
