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
                             static_cast<uint64_t>(shape.scope == ir::Shape::Scope::Warp),
                             static_cast<uint64_t>(kind)});
    nodes.emplace_back(node, kind);
  }
};

llvm::Function* Outliner::define(const Function& wanted, const Expression& expression) {
  using Kind = Expression::Kind;
  Builder& b = c_.b;
  const Builder::InsertPointGuard restore(b);
  const Position caller = c_;
  llvm::SmallVector<llvm::Type*> types{b.getPtrTy(), b.getInt32Ty()};
  types.append(wanted.parameters);
  for (const Value* argument : expression.arguments) types.push_back(argument->getType());
  llvm::Function* function = c_.begin_function(
      wanted.results.empty() ? b.getVoidTy()
                             : llvm::StructType::get(b.getContext(), wanted.results),
      types);
  c_.frame = function->getArg(0);
  c_.warp = function->getArg(1);
  c_.threads = caller.threads;
  unsigned next = 2;
  Values arguments;
  while (arguments.size() < wanted.parameters.size()) arguments.push_back(function->getArg(next++));

  Graph graph(c_);
  Nodes copies;
  for (const auto& [node, kind] : expression.nodes) {
    Node* copy = copies.emplace_back(graph.add({.shape = node->shape}));
    if (kind == Kind::Computed || kind == Kind::Lanes) {
      copy->shape = copy->shape.widened(ir::Shape::Scope::Varying);
    }
    // Other calls have other values.
    if (kind != Kind::Constant) {
      copy->shape = copy->shape.widened(ir::Shape::Scope::Block);
      copy->shape.range = ir::Range::any(node->shape.type());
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
  Nodes roots;
  for (const Node* node : wanted.values) roots.push_back(copies[expression.index_of(node)]);
  const Values results = wanted.body(graph, arguments, roots);
  if (results.empty()) {
    b.CreateRetVoid();
  } else {
    b.CreateAggregateRet(results.data(), results.size());
  }
  for (llvm::Argument& parameter : function->args()) {
    if (parameter.getType()->isPointerTy()) parameter.addAttr(llvm::Attribute::NoCapture);
  }
  static_cast<Position&>(c_) = caller;
  return function;
}

Outliner::Call Outliner::prepare(Graph& graph, const Function& wanted) {
  Expression expression;
  for (Node* node : wanted.values) {
    expression.add(graph, node, node->shape.type() != ir::Type::Pred);
    expression.form.push_back(expression.index_of(node));
  }
  expression.form.insert(expression.form.end(), wanted.form.begin(), wanted.form.end());
  expression.form.push_back(wanted.form.size());
  llvm::Function*& function = functions_[expression.form];
  if (function == nullptr) function = define(wanted, expression);
  return [this, function = function, leaves = expression.arguments,
          count = wanted.results.size()](const Values& arguments) {
    Values all{c_.frame, c_.warp};
    all.append(arguments);
    all.append(leaves);
    Value* returned = c_.b.CreateCall(function, all);
    Values results;
    while (results.size() < count)
      results.push_back(c_.b.CreateExtractValue(returned, results.size()));
    return results;
  };
}

Outliner::Call Outliner::prepare_write(Graph& graph, Node* node) {
  const auto write = [&](Graph& inner, const Values& arguments, const Nodes& copies) {
    c_.store(inner.stored_form(copies[0]), arguments[0]);
    return Values();
  };
  return prepare(graph, {{}, {c_.b.getPtrTy()}, {}, {node}, write});
}

}  // namespace softwarp::engine::jit
