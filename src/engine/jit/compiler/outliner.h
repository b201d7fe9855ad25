#pragma once

#include <functional>
#include <map>
#include <vector>

#include "engine/jit/compiler/node.h"

namespace softwarp::engine::jit {

/// Writes a value's lanes to memory on a cold path.
///
/// The vector arithmetic behind a guessed address is bulky and seldom runs, so it goes into a
/// function of its own. Expressions of the same form share one.
class Outliner {
 public:
  explicit Outliner(Context& context) : c_(context) {}

  /// Emits a call that stores the exact lanes, or a predicate's mask, at a pointer.
  using Writer = std::function<void(Value*)>;
  /// Evaluates the function's arguments here, so that the writer can be used inside a branch.
  Writer prepare(Graph& graph, Node* node);

 private:
  struct Expression;
  llvm::Function* define(const Expression& expression);

  Context& c_;
  std::map<std::vector<uint64_t>, llvm::Function*> functions_;
};

}  // namespace softwarp::engine::jit
