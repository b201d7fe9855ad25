#include "engine/jit/compiler/outliner.h"

#include <algorithm>
#include <bit>

namespace softwarp::engine::jit {

/// The nodes that a function computes, each after its operands, and the leaves that it is given.
struct Outliner::Expression {
  enum class Kind : uint8_t { Computed, Constant, Base, Guessed, Lanes };
  static constexpr size_t kMaxComputed = 32;

  std::vector<std::pair<Node*, Kind>> nodes;
  size_t computed = 0;
  Values arguments;
  std::vector<uint64_t> form;

  [[nodiscard]] size_t index_of(const Node* node) const {
    return std::ranges::find(nodes, node, &std::pair<Node*, Kind>::first) - nodes.begin();
  }

  Kind classify(const Node* node, bool is_added) {
    const ir::Shape& shape = node->shape;
    // A constant that is only added is an argument, since neighbours differ in just that.
    if (shape.scope == ir::Shape::Scope::Constant && !is_added) return Kind::Constant;
    if (shape.is_affine()) return Kind::Base;
    if (node->saved_lanes != nullptr) return Kind::Guessed;
    const bool is_lazy = shape.is_guessed() || shape.type() == ir::Type::B64;
    if (!is_lazy || node->instruction == nullptr || node->lanes != nullptr ||
        computed == kMaxComputed) {
      return Kind::Lanes;
    }
    ++computed;
    return Kind::Computed;
  }

  void add(Graph& graph, Node* node, bool is_added) {
    if (index_of(node) != nodes.size()) return;
    const ir::Shape& shape = node->shape;
    const Kind kind = classify(node, is_added);
    if (kind == Kind::Computed) {
      const ir::Instruction& instruction = *node->instruction;
      for (Node* operand : node->operands) add(graph, operand, instruction.op == ir::Op::Add);
      form.insert(form.end(), {static_cast<uint64_t>(instruction.op), instruction.flush ? 1U : 0U,
                               static_cast<uint64_t>(instruction.rounding)});
      for (const Node* operand : node->operands) form.push_back(index_of(operand));
      form.push_back(node->operands.size());
    } else if (kind == Kind::Lanes) {
      arguments.push_back(shape.type() == ir::Type::Pred ? graph.mask(node) : graph.lanes(node));
    } else {
      form.push_back(std::bit_cast<uintptr_t>(shape.offsets));
      if (kind == Kind::Constant) form.push_back(shape.range.residue);
      if (kind != Kind::Constant) arguments.push_back(graph.base(node));
      if (kind == Kind::Guessed) arguments.append({graph.holds(node), node->saved_lanes});
    }
    form.insert(form.end(), {static_cast<uint64_t>(shape.type()), static_cast<uint64_t>(shape.nan),
                             static_cast<uint64_t>(kind)});
    nodes.emplace_back(node, kind);
  }
};

llvm::Function* Outliner::define(const Expression& expression) {
  using Kind = Expression::Kind;
  Builder& b = c_.b;
  const Builder::InsertPointGuard restore(b);
  const Position caller = c_;
  llvm::SmallVector<llvm::Type*> types{b.getPtrTy(), b.getInt32Ty()};
  for (const Value* argument : expression.arguments) types.push_back(argument->getType());
  llvm::Function* function = c_.begin_function(b.getVoidTy(), types);
  c_.warp = function->getArg(1);

  Graph graph(c_);
  Nodes copies;
  unsigned next = 2;
  for (const auto& [node, kind] : expression.nodes) {
    Node* copy = copies.emplace_back(graph.add({.shape = node->shape}));
    if (kind == Kind::Computed || kind == Kind::Lanes) {
      copy->shape = copy->shape.widened(ir::Shape::Scope::Varying);
    }
    if (kind == Kind::Computed) {
      copy->instruction = node->instruction;
      for (const Node* operand : node->operands)
        copy->operands.push_back(copies[expression.index_of(operand)]);
    } else if (kind == Kind::Lanes) {
      Value* given = function->getArg(next++);
      copy->lanes = copy->shape.type() == ir::Type::Pred ? c_.to_bits(given) : given;
    } else if (kind != Kind::Constant) {
      copy->base = function->getArg(next++);
    }
    if (kind == Kind::Guessed) {
      copy->holds = function->getArg(next++);
      copy->saved_lanes = function->getArg(next++);
    }
  }
  Node* root = copies.back();
  c_.store(root->shape.type() == ir::Type::Pred ? graph.mask(root)
                                                : graph.exact(root, graph.lanes(root)),
           function->getArg(0));
  b.CreateRetVoid();
  for (llvm::Argument& parameter : function->args()) {
    if (parameter.getType()->isPointerTy()) parameter.addAttr(llvm::Attribute::NoCapture);
  }
  function->setOnlyAccessesArgMemory();
  static_cast<Position&>(c_) = caller;
  return function;
}

Outliner::Writer Outliner::prepare(Graph& graph, Node* node) {
  Expression expression;
  expression.add(graph, node, node->shape.type() != ir::Type::Pred);
  llvm::Function*& function = functions_[expression.form];
  if (function == nullptr) function = define(expression);
  return [this, function = function, arguments = expression.arguments](Value* pointer) {
    Values all{pointer, c_.warp};
    all.append(arguments);
    c_.b.CreateCall(function, all);
  };
}

}  // namespace softwarp::engine::jit
