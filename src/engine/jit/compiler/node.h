#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "engine/jit/compiler/context.h"

namespace softwarp::engine::jit {

/// An IR value for a whole warp. Its code is emitted when something first asks for it, and only in
/// the form that is asked for. So an address with a guessed shape costs a few scalar instructions,
/// and its lanes are computed only where the guess has failed.
///
/// A node belongs to one basic block. What it emits must dominate all later uses, so ask before
/// opening a branch.
struct Node {
  ir::Shape shape;

  // For the result of a lane operation.
  const ir::Instruction* instruction = nullptr;
  ir::Inference::Rule rule = ir::Inference::Rule::OnBases;
  uint8_t operand = 0;  ///< The one that the rule is about.
  const ir::ThreadSet* threads = nullptr;
  llvm::SmallVector<Node*, 4> operands{};
  /// For any other value that has no code yet: sets `base` or `lanes`.
  std::function<void()> produce{};
  /// The latest batch of loads that it depends on.
  uint32_t batch = 0;
  /// As an f32, it is a multiple of 2 to this power if it is finite.
  int32_t quantum = kFinest;
  static constexpr int32_t kFinest = -149;

  Value* base = nullptr;
  Value* holds = nullptr;  ///< Whether a guessed shape is right.
  Value* lanes = nullptr;
  std::optional<Value*> bit{};  ///< What Graph::bit() has found.
  /// For a register with a guessed shape: where its lanes are if the guess does not hold.
  Value* saved_lanes = nullptr;
};
using Nodes = llvm::SmallVector<Node*, 4>;

/// Makes nodes, and emits their code.
class Graph {
 public:
  explicit Graph(Context& context) : c_(context) {}

  Node* add(Node node) { return &nodes_.emplace_back(std::move(node)); }
  Node* constant(ir::Value value);
  /// From a scalar for a uniform shape, or from a vector for one that varies.
  Node* known(const ir::Shape& shape, Value* value);
  /// The result of an instruction that can_compute(), or of an invariant load from the parameters.
  Node* apply(const ir::Instruction& instruction, const ir::Inference& inference, size_t result,
              const ir::ThreadSet& threads, Nodes operands);

  /// The node, with the shape that it has if an interior version assumes what it can about it.
  Node* settle(Node* node);

  // These may leave a NaN deferred.
  Value* base(Node* node);
  Value* lanes(Node* node);
  /// The base that the value has in a scope that is at least as wide as its own.
  Value* base_in(Node* node, ir::Shape::Scope scope);
  /// The value of the warp's first thread among `threads`. The shape must not vary.
  Value* first_of(Node* node, const ir::ThreadSet& threads);
  /// Canonicalises the node's base or lanes, if its NaNs are deferred.
  Value* exact(const Node* node, Value* value);
  /// The exact bits: a scalar if all lanes that can be active have the same, and else a vector.
  Value* scalar_or_lanes(Node* node);

  /// As the interpreter holds it: the exact lanes, or a predicate's mask.
  Value* stored_form(Node* node) {
    return node->shape.type() == ir::Type::Pred ? mask(node) : exact(node, lanes(node));
  }

  /// Whether the node's shape is right in this warp.
  Value* holds(Node* node);
  /// A predicate as a lane mask. The bits of inactive lanes mean nothing.
  Value* mask(Node* node);
  /// A predicate as one bit, if it has the same value in all lanes that can be active; else null.
  /// In an interior version, that may be an assumption.
  Value* bit(Node* node);

 private:
  Node* make(const ir::Instruction& instruction, const ir::Inference& inference,
             const ir::ThreadSet& threads, Nodes operands);
  Value* assume_bit(Node* node);
  Node* refine(const ir::Instruction& instruction, const ir::Shape& known,
               const ir::ThreadSet& threads, Nodes& operands);
  Value* apply_to(Node* node, llvm::function_ref<Value*(Node*)> get);

  // guesses.cpp has these.
  struct Ends;
  Ends ends_of(Node* index, const ir::ThreadSet& threads, bool is_signed, bool whole_block);
  Value* apply_at(Node* node, size_t operand, Value* value);
  Value* assume_extension(Node* node);
  Value* assume_uniform(Node* comparison);
  void check_guess(Node* node);
  Value* check_ends(Node* node, bool whole_block);
  Value* check_selection(Node* node);

  Context& c_;
  std::deque<Node> nodes_;
};

}  // namespace softwarp::engine::jit
