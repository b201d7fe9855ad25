#include "engine/jit/compiler/registers.h"

#include <algorithm>
#include <utility>

namespace softwarp::engine::jit {

Registers::Registers(Context& context, const ir::Region& region, Value* homes) : c_(context) {
  struct Usage {
    bool in_loop = false;
    uint32_t writes = 0;
  };
  const ir::Divergence& divergence = c_.divergence;
  std::map<uint32_t, Usage> used;
  ir::BlockId loop_start = region.last + 1;
  for (ir::BlockId id = region.last + 1; id-- > region.first;) {
    if (!divergence[id].reached) continue;
    for (const ir::BlockId next : divergence[id].targets) {
      if (next <= id && !c_.plan.regions().leaves(id, next))
        loop_start = std::min(loop_start, next);
    }
    const auto note = [&](ir::Value value, uint32_t writes) {
      if (!value.is_register || !divergence.needs_storage(value.bits)) return;
      Usage& usage = used[value.bits];
      usage = {usage.in_loop || loop_start <= id, usage.writes + writes};
    };
    for (const ir::Instruction& instruction : c_.plan.kernel().blocks[id].instructions) {
      for (const ir::Value operand : instruction.operands) note(operand, 0);
      for (const ir::Value result : instruction.results) note(result, 1);
    }
    // A barrier's votes are counted as lanes arrive, before its region starts.
    for (const ir::BlockId next : divergence[id].successors) {
      const ir::Instruction& first = c_.plan.kernel().blocks[next].instructions.front();
      if (ir::is_syncthreads(first) && !first.results.empty()) note(first.operands[2], 0);
    }
  }

  for (const auto& [number, usage] : used) {
    const ir::Shape shape = divergence.shape(number);
    const StateLayout::Home& home = c_.layout.home(number);
    if (stored_type(number)->isVectorTy() && home.crosses_regions && !usage.in_loop) continue;
    index_[number] = variables_.size();
    Variable& variable = variables_.emplace_back(
        Variable{number, c_.variable(stored_type(number)),
                 shape.is_guessed() ? c_.variable(c_.b.getInt1Ty()) : nullptr});
    variable.writes = usage.writes;
    const bool is_needed = ir::contains(divergence.live_in(region.first), number);
    variable.is_live_in =
        home.crosses_regions && (is_needed || divergence.needs_masked_write(region.first, number));
    if (is_needed && shape.scope == ir::Shape::Scope::Block) {
      variable.shared =
          c_.hoist({}, [&] { return load_home(stored_type(number), homes, home.value); });
    }
  }
}

llvm::Type* Registers::stored_type(uint32_t number) const {
  const ir::Shape shape = c_.divergence.shape(number);
  llvm::Type* scalar = c_.scalar_type(shape.type());
  if (!shape.varies()) return scalar;
  return shape.type() == ir::Type::Pred ? c_.b.getInt32Ty() : c_.lanes_of(scalar);
}

Registers::Variable* Registers::find(uint32_t number) {
  const auto found = index_.find(number);
  return found != index_.end() ? &variables_[found->second] : nullptr;
}

Value* Registers::load_home(llvm::Type* type, Value* homes, uint32_t offset) {
  Value* stored =
      c_.load(type->isIntegerTy(1) ? c_.b.getInt32Ty() : type, c_.at(homes, offset), Memory::State);
  return c_.b.CreateTrunc(stored, type);
}

void Registers::store_home(Value* value, uint32_t offset) {
  if (value->getType()->isIntegerTy(1)) value = c_.b.CreateZExt(value, c_.b.getInt32Ty());
  c_.store(value, c_.at(c_.homes, offset), Memory::State);
}

void Registers::begin_warp() {
  hoisted_.clear();
  for (const Variable& variable : variables_) {
    const StateLayout::Home& home = c_.layout.home(variable.number);
    const auto initialise = [&](llvm::AllocaInst* part, uint32_t offset, Value* value) {
      llvm::Type* type = part->getAllocatedType();
      if (value == nullptr && variable.is_live_in) value = load_home(type, c_.homes, offset);
      // LLVM may do anything with an undefined value, so one that can be read is zero.
      if (value == nullptr && c_.divergence.may_be_undefined(variable.number))
        value = llvm::Constant::getNullValue(type);
      c_.b.CreateStore(value != nullptr ? value : llvm::UndefValue::get(type), part);
    };
    initialise(variable.value, home.value, variable.shared);
    if (variable.holds != nullptr) initialise(variable.holds, home.holds, nullptr);
    if (variable.shared != nullptr)
      hoisted_[variable.number] = {variable.shared, c_.divergence.shape(variable.number)};
  }
}

void Registers::save(const Variable& variable) {
  const StateLayout::Home& home = c_.layout.home(variable.number);
  store_home(c_.get(variable.value), home.value);
  if (variable.holds != nullptr) store_home(c_.get(variable.holds), home.holds);
}

void Registers::end_warp() {
  for (const Variable& variable : variables_) {
    if (variable.writes != 0 && c_.layout.home(variable.number).crosses_regions) save(variable);
  }
}

void Registers::save_for(ir::BlockId id) {
  for (const uint32_t number : c_.divergence.live_in(id)) {
    const Variable* variable = find(number);
    if (variable != nullptr && !c_.layout.home(number).crosses_regions) save(*variable);
  }
}

llvm::BitVector Registers::live_at(const ir::IdSet& blocks) {
  llvm::BitVector all(variables_.size());
  for (const ir::BlockId id : blocks) {
    const auto [entry, is_new] = live_.try_emplace(id, variables_.size());
    for (const uint32_t number : is_new ? c_.divergence.live_in(id) : ir::IdSet()) {
      if (const auto found = index_.find(number); found != index_.end())
        entry->second.set(found->second);
    }
    all |= entry->second;
  }
  return all;
}

void Registers::discard(const llvm::BitVector& variables) {
  for (const unsigned index : variables.set_bits()) {
    const Variable& variable = variables_[index];
    if (c_.divergence.may_be_undefined(variable.number)) continue;
    for (llvm::AllocaInst* part : {variable.value, variable.holds}) {
      if (part != nullptr) c_.b.CreateStore(llvm::UndefValue::get(part->getAllocatedType()), part);
    }
  }
}

void Registers::begin_block(bool is_loop_header) {
  read_.clear();
  rematerialised_.clear();
  for (const Variable& variable :
       is_loop_header ? llvm::ArrayRef(variables_) : llvm::ArrayRef<Variable>()) {
    if (variable.shared != nullptr && variable.writes != 0) hoisted_.erase(variable.number);
  }
}

Node* Registers::rematerialise(Graph& graph, uint32_t number) {
  if (Node* known = rematerialised_.lookup(number)) return known;
  const auto& invariant = c_.divergence.invariant(number);
  const ir::Shape shape = c_.divergence.shape(number);
  if (!invariant || shape.scope == ir::Shape::Scope::Constant) return graph.add({.shape = shape});
  const ir::Instruction& instruction = *invariant->instruction;
  Nodes operands;
  for (const ir::Value operand : instruction.operands) {
    operands.push_back(operand.is_register ? rematerialise(graph, operand.bits)
                                           : graph.constant(operand));
  }
  const ir::Divergence::BlockFacts& facts = c_.divergence[invariant->block];
  const size_t result = std::ranges::find(instruction.results, number, &ir::Value::bits) -
                        instruction.results.begin();
  Node* node =
      graph.apply(instruction, facts.results[invariant->result], result, facts.threads, operands);
  return rematerialised_[number] = node;
}

Node* Registers::read(Graph& graph, uint32_t number) {
  if (!c_.divergence.needs_storage(number)) {
    if (c_.divergence.is_rematerialised(number)) return rematerialise(graph, number);
    // Any other is a constant, or is read before any write can have come.
    const ir::Shape shape = c_.divergence.shape(number);
    if (shape.scope == ir::Shape::Scope::Constant) return graph.add({.shape = shape});
    return undefined(graph, shape);
  }
  Node*& node = read_[number];
  if (node != nullptr) return node;
  // What an interior version assumes can give a varying invariant a better shape.
  if (c_.can_assume({}) && c_.divergence.invariant(number)) {
    if (Node* better = rematerialise(graph, number); better->shape.is_affine())
      return node = better;
  }
  const auto [hoisted, shape] = hoisted_.lookup(number);
  if (hoisted != nullptr && shape.is_affine()) return node = graph.known(shape, hoisted);
  node = graph.add({.shape = c_.divergence.shape(number)});
  const StateLayout::Home& home = c_.layout.home(number);
  const Variable* variable = find(number);
  if (variable == nullptr) {
    node->produce = [this, own = node, number, home] {
      own->lanes = load_home(stored_type(number), c_.homes, home.value);
    };
  } else if (node->shape.varies()) {
    Value* stored = c_.get(variable->value);
    node->lanes = node->shape.type() == ir::Type::Pred ? c_.to_bits(stored) : stored;
  } else {
    node->base = hoisted != nullptr ? hoisted : c_.get(variable->value);
    if (variable->holds != nullptr) {
      node->holds = c_.get(variable->holds);
      node->saved_lanes = c_.at(c_.homes, home.lanes);
    }
  }
  return node;
}

/// Zero, in the representation that the analysis has assumed.
Node* Registers::undefined(Graph& graph, const ir::Shape& shape) {
  llvm::Type* scalar = c_.scalar_type(shape.type());
  Node* node = graph.add({.shape = shape});
  node->shape.guess = ir::Shape::Guess::None;
  (shape.varies() ? node->lanes : node->base) =
      llvm::Constant::getNullValue(shape.varies() ? c_.lanes_of(scalar) : scalar);
  return node;
}

void Registers::write_varying(Graph& graph, ir::BlockId id, uint32_t number, Node* node) {
  Builder& b = c_.b;
  const ir::Shape shape = c_.divergence.shape(number);
  const bool is_mask = shape.type() == ir::Type::Pred;
  Value* value = is_mask ? graph.mask(node) : graph.lanes(node);
  if (shape.nan == ir::Shape::Nan::Exact) value = graph.exact(node, value);
  const Variable* variable = find(number);
  if (c_.divergence.needs_masked_write(id, number)) {
    Value* old = variable != nullptr
                     ? c_.get(variable->value)
                     : load_home(stored_type(number), c_.homes, c_.layout.home(number).value);
    value = is_mask ? b.CreateOr(b.CreateAnd(value, c_.active),
                                 b.CreateAnd(old, b.CreateNot(c_.active)))
                    : b.CreateSelect(c_.to_bits(c_.active), value, old);
  }
  if (variable != nullptr) {
    b.CreateStore(value, variable->value);
    return;
  }
  // Another value may still need the old one.
  if (Node* old = read_.lookup(number)) graph.lanes(old);
  store_home(value, c_.layout.home(number).value);
}

void Registers::commit(Graph& graph, Outliner& outliner, ir::BlockId id,
                       llvm::ArrayRef<std::pair<uint32_t, Node*>> values) {
  Builder& b = c_.b;
  Value* all_hold = b.getTrue();
  std::vector<std::pair<uint32_t, Outliner::Call>> writers;
  for (const auto& [number, node] : values) {
    const ir::Shape shape = c_.divergence.shape(number);
    if (shape.varies()) {
      write_varying(graph, id, number, node);
      continue;
    }
    const Variable& variable = *find(number);
    Value* base = graph.base_in(node, shape.scope);
    if (shape.nan == ir::Shape::Nan::Exact) base = graph.exact(node, base);
    b.CreateStore(base, variable.value);
    Value* holds = graph.holds(node);
    if (variable.holds != nullptr) b.CreateStore(holds, variable.holds);
    if (holds != b.getTrue()) {
      all_hold = b.CreateAnd(all_hold, holds);
      writers.emplace_back(number, outliner.prepare_write(graph, node));
    }
  }
  for (const auto& [number, node] : values) {
    hoisted_.erase(number);
    const Variable* variable = find(number);
    if (variable != nullptr && variable->writes == 1 && !variable->is_live_in &&
        node->shape.is_affine() && !c_.divergence.may_be_undefined(number) &&
        c_.is_hoisted(graph.base(node))) {
      hoisted_[number] = {graph.base(node), node->shape};
    }
  }
  // One register's new lanes may come from another's old ones, so all are computed before any
  // moves.
  c_.unless(all_hold, [&] {
    for (size_t i = 0; i < writers.size(); ++i) writers[i].second({c_.scratch(i)});
    for (size_t i = 0; i < writers.size(); ++i) {
      const uint32_t number = writers[i].first;
      store_home(c_.load(c_.lanes_of(stored_type(number)), c_.scratch(i)),
                 c_.layout.home(number).lanes);
    }
  });
}

}  // namespace softwarp::engine::jit
