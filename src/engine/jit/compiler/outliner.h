#pragma once

#include <functional>
#include <map>
#include <vector>

#include "engine/jit/compiler/node.h"

namespace softwarp::engine::jit {

/// Moves code into functions of its own, one for all uses of the same form.
///
/// The vector arithmetic behind a guessed address is bulky and seldom runs, so it goes along with
/// its use.
class Outliner {
 public:
  explicit Outliner(Context& context) : c_(context) {}

  /// What a function does. `form` must tell apart all bodies that differ.
  struct Function {
    std::vector<uint64_t> form;
    /// Scalars that are given at each call, the types of the results, and the values that the body
    /// gets copies of.
    llvm::SmallVector<llvm::Type*> parameters;
    llvm::SmallVector<llvm::Type*> results;
    Nodes values;
    /// Emits the body, and returns its results.
    llvm::function_ref<Values(Graph&, const Values& arguments, const Nodes& copies)> body;
  };
  using Call = std::function<Values(const Values& arguments)>;
  /// Evaluates what the values need here, so that the call can be inside a branch.
  Call prepare(Graph& graph, const Function& function);

  /// For a call that stores the exact lanes, or a predicate's mask, at the pointer it is given.
  Call prepare_write(Graph& graph, Node* node);

 private:
  struct Expression;
  llvm::Function* define(const Function& function, const Expression& expression);

  Context& c_;
  std::map<std::vector<uint64_t>, llvm::Function*> functions_;
};

}  // namespace softwarp::engine::jit
