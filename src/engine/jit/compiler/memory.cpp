#include "engine/jit/compiler/memory.h"

#include <algorithm>
#include <map>

#include "engine/jit/compiler/transfers.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;
using ir::Space;
using BranchHint = Context::BranchHint;

/// Larger constant offsets are left to the interpreter.
constexpr int64_t kLargestOffset = 1 << 30;
/// The values of a batch are all live at once.
constexpr uint32_t kMaxCheckedValues = 8;
constexpr size_t kMaxCheckedLoads = 32;
constexpr int64_t kMaxCopiedBytes = 256;
constexpr uint32_t kMaxUnitBytes = 16;

AccessGroup group_of(const Operation& access) {
  return AccessGroup::of(*access.instruction, access.operands[0]);
}

uint32_t count_vectors(const Operation& access) {
  return std::ranges::count_if(access.results,
                               [](const Node* node) { return node->shape.varies(); });
}

bool fails_at_edges(const Operation& access) {
  return access.operands[0]->shape.guess == ir::Shape::Guess::Interior;
}

bool is_emitted(const Context& c, const ir::Instruction& access) {
  // Others can observe an ordered access, so each lane's must be one access on the host too.
  if ((access.ordered && access.space != Space::Shared) || access.immediate < -kLargestOffset ||
      access.immediate > kLargestOffset) {
    return false;
  }
  return access.op != Op::Atomic || (access.space != Space::Local && access.results.size() == 1 &&
                                     c.semantics.can_emit(access.combine, access.results[0].type));
}

/// From their width in memory to that of their registers.
Values widened(Context& c, Values elements) {
  for (Value*& element : elements) {
    llvm::Type* type = element->getType();
    element = c.b.CreateZExt(element,
                             type->getWithNewBitWidth(std::max(type->getScalarSizeInBits(), 32U)));
  }
  return elements;
}

}  // namespace

bool MemoryEmitter::needs_check(const Operation& access) const {
  const Node* address = access.operands[0];
  const bool is_assumed =
      c_.can_assume({}) && address->shape.is_affine() && address->batch == 0 &&
      address->shape.scope <= ir::Shape::Scope::Block &&
      access.instruction->space != Space::Generic && access.instruction->space != Space::Local &&
      access.instruction->op != Op::Atomic && c_.is_hoisted(graph_.base(access.operands[0]));
  return !is_assumed && !addressing_.is_proven(group_of(access));
}

bool MemoryEmitter::is_outlined(const Operation& access) const {
  return outlines_ && needs_check(access);
}

bool MemoryEmitter::is_batched(const Operation& access) const {
  const ir::Instruction& instruction = *access.instruction;
  return instruction.op != Op::Atomic && instruction.space != Space::Local &&
         is_emitted(c_, instruction) && !is_outlined(access);
}

bool MemoryEmitter::fits(const Operation& access) const {
  if (batch_.empty()) return true;
  const Operation& last = batch_.back();
  const ir::Instruction& instruction = *access.instruction;
  if (!is_batched(access) || instruction.op != last.instruction->op) return false;
  if (instruction.op == Op::Store) {
    AccessGroup both = group_of(last);
    return access.instruction->immediate == both.end && both.absorb(group_of(access)) &&
           instruction.element_bytes == last.instruction->element_bytes &&
           both.end - batch_.front().instruction->immediate <= kMaxUnitBytes;
  }
  // One guess that fails sends the whole batch down the slow path.
  if (access.operands[0]->batch == batch_number_ ||
      (access.operands[0] != last.operands[0] &&
       (fails_at_edges(access) || fails_at_edges(last)))) {
    return false;
  }
  if (!is_checked_) return !needs_check(access);
  return batch_.size() < kMaxCheckedLoads && vectors_ + count_vectors(access) <= kMaxCheckedValues;
}

void MemoryEmitter::add(const Operation& access) {
  if (access.instruction->op != Op::Load) finish_loads();
  if (!is_batched(access)) return emit_alone(access);
  is_checked_ = is_checked_ || needs_check(access);
  vectors_ += count_vectors(access);
  for (Node* result : access.results) result->batch = batch_number_;
  batch_.push_back(access);
}

Values MemoryEmitter::data_of(llvm::ArrayRef<Node*> nodes, uint32_t element_bytes) {
  Values data;
  for (Node* node : nodes) {
    Value* whole = graph_.scalar_or_lanes(node);
    data.push_back(
        c_.b.CreateTrunc(whole, whole->getType()->getWithNewBitWidth(8 * element_bytes)));
  }
  return data;
}

void MemoryEmitter::emit_alone(const Operation& access) {
  const ir::Instruction& instruction = *access.instruction;
  if (!is_emitted(c_, instruction)) return fallback_.interpret(access);
  if (is_outlined(access)) {
    return set_results(access.results,
                       prepare_call(access, addressing_.site_of(instruction), true)());
  }
  set_results(access.results, emit_checked(access, [&] {
                return prepare_call(access, addressing_.site_of(instruction),
                                    fails_at_edges(access));
              }));
}

Values MemoryEmitter::emit_checked(const Operation& access,
                                   llvm::function_ref<Fallback::Call()> prepare) {
  const ir::Instruction& instruction = *access.instruction;
  const uint32_t size = instruction.element_bytes;
  const bool is_local = instruction.space == Space::Local;
  const Values data = data_of(llvm::ArrayRef(access.operands).drop_front(), size);
  const Placement placement =
      is_local ? addressing_.place_local(graph_, group_of(access))
               : advanced(c_, addressing_.place(graph_, group_of(access)), instruction.immediate);
  const auto directly = [&] {
    if (instruction.op == Op::Atomic)
      return widened(c_, {emit_atomic(c_, instruction, placement, data)});
    if (instruction.op == Op::Store) {
      (is_local ? emit_local_store : emit_store)(c_, placement, data);
      return Values();
    }
    if (is_local) return widened(c_, emit_local_load(c_, placement, size, access.results.size()));
    Unit unit{0, size, {}};
    for (Node* result : access.results) unit.elements.push_back({result});
    return load_unit(placement, unit);
  };
  if (placement.valid == c_.b.getTrue()) return directly();
  return c_.if_else(placement.valid, BranchHint::Likely, directly, prepare());
}

std::vector<MemoryEmitter::Group> MemoryEmitter::place_groups() {
  std::vector<Group> groups;
  for (const Operation& access : batch_) {
    const AccessGroup own = group_of(access);
    auto group = std::ranges::find_if(groups, [&](Group& each) { return each.extent.absorb(own); });
    if (group == groups.end()) group = groups.insert(group, Group{own});
    group->members.push_back(&access);
  }
  for (Group& group : groups) group.placement = addressing_.place(graph_, group.extent);
  return groups;
}

std::vector<MemoryEmitter::Unit> MemoryEmitter::find_units(const Group& group) {
  // Elements are joined only if the lanes are far enough apart to gain from it.
  const LanePattern* pattern = group.placement.pattern;
  int64_t room = group.placement.scale > 1 ? group.placement.scale : kMaxUnitBytes;
  if (pattern != nullptr) {
    const bool is_scattered = pattern->is_regular() && find_runs(pattern->common(), 0).size() > 4;
    room = is_scattered ? least_gap(pattern->common()) : 0;
  }
  std::map<std::pair<uint32_t, int64_t>, Nodes> elements;
  for (const Operation* access : group.members) {
    const ir::Instruction& instruction = *access->instruction;
    const uint32_t size = instruction.element_bytes;
    const llvm::ArrayRef<Node*> nodes = instruction.op == Op::Load
                                            ? llvm::ArrayRef(access->results)
                                            : llvm::ArrayRef(access->operands).drop_front();
    for (size_t k = 0; k < nodes.size(); ++k)
      elements[{size, instruction.immediate + k * size}].push_back(nodes[k]);
  }
  room = std::max<int64_t>(std::min<int64_t>(room, kMaxUnitBytes), group.extent.alignment);
  // A gather of narrow elements reads aligned words, so its unit must not straddle two.
  const auto is_gatherable = [&](uint32_t bytes) {
    return bytes != 2 || group.extent.alignment >= 2;
  };

  std::vector<Unit> units;
  for (auto at = elements.begin(); at != elements.end();) {
    const auto [size, offset] = at->first;
    uint32_t count = 1;
    while (count * size < room && elements.contains({size, offset + int64_t{count} * size}))
      ++count;
    count = std::bit_floor(std::min<uint32_t>(count, room / size));
    if (!is_gatherable(count * size)) count = 1;
    Unit& unit = units.emplace_back(Unit{offset, size, {}});
    for (; count != 0; --count) unit.elements.push_back((at++)->second);
  }
  return units;
}

Values MemoryEmitter::load_unit(const Placement& placement, const Unit& unit) {
  const uint32_t size = unit.element_bytes;
  if (unit.elements[0][0]->shape.varies()) {
    return widened(c_,
                   emit_load(c_, advanced(c_, placement, unit.offset), size, unit.elements.size()));
  }
  Values elements;
  for (size_t k = 0; k < unit.elements.size(); ++k) {
    elements.push_back(
        emit_uniform_load(c_, advanced(c_, placement, unit.offset + k * size), size));
  }
  return widened(c_, elements);
}

void MemoryEmitter::load_later(const Placement& placement, const Unit& unit) {
  const auto produce = [this, placement, unit] {
    const Values values = load_unit(placement, unit);
    for (size_t k = 0; k < values.size(); ++k) {
      set_results(unit.elements[k], Values(unit.elements[k].size(), values[k]));
    }
  };
  for (const Nodes& nodes : unit.elements) {
    for (Node* node : nodes) unemitted_.emplace_back(node)->produce = produce;
  }
}

void MemoryEmitter::finish_loads() {
  for (Node* node : std::exchange(unemitted_, {})) {
    if (node->base == nullptr && node->lanes == nullptr) node->produce();
  }
}

void MemoryEmitter::prefetch(const Group& group) {
  std::vector<int64_t> offsets;
  offsets.reserve(group.members.size());
  for (const Operation* access : group.members) offsets.push_back(access->instruction->immediate);
  prefetcher_.emit(group.placement, offsets, *group.extent.first);
}

/// The interpreter makes the accesses in their order, so the first fault is the same in both tiers.
Fallback::Call MemoryEmitter::prepare_slow_path(const std::vector<Group>& groups) {
  std::vector<Fallback::Call> calls(batch_.size());
  for (const Group& group : groups) {
    for (const Operation* access : group.members)
      calls[access - batch_.data()] =
          prepare_call(*access, addressing_.site_of(*group.extent.first), fails_at_edges(*access));
  }
  return [calls] {
    Values all;
    for (const Fallback::Call& call : calls) all.append(call());
    return all;
  };
}

bool MemoryEmitter::is_small_and_uniform(const Group& group) const {
  return c_.thread == nullptr && !group.members[0]->results[0]->shape.varies() &&
         group.placement.pattern != nullptr &&
         group.extent.end - group.extent.lowest <= kMaxCopiedBytes;
}

void MemoryEmitter::flush_loads(const std::vector<Group>& groups) {
  Value* valid = c_.b.getTrue();
  for (const Group& group : groups) valid = c_.b.CreateAnd(valid, group.placement.valid);
  if (valid == c_.b.getTrue()) {
    for (const Group& group : groups) {
      prefetch(group);
      for (const Unit& unit : find_units(group)) load_later(group.placement, unit);
    }
    return;
  }
  // A uniform value that came out of the branch would sit in a scalar register. So the branch gives
  // only a pointer, to memory or to the slow path's copy, and a broadcast can load from that.
  Nodes results;
  std::vector<const Group*> pointed;
  for (const Group& group : groups) {
    if (is_small_and_uniform(group)) {
      pointed.push_back(&group);
    } else {
      for (const Operation* load : group.members) results.append(load->results);
    }
  }
  const auto index_of = [&](const Node* node) {
    return llvm::find(results, node) - results.begin();
  };
  const auto directly = [&] {
    Values all(results.size());
    for (const Group& group : groups) {
      if (is_small_and_uniform(group)) {
        all.push_back(common_pointer(c_, group.placement));
        continue;
      }
      prefetch(group);
      for (const Unit& unit : find_units(group)) {
        const Values values = load_unit(group.placement, unit);
        for (size_t k = 0; k < values.size(); ++k) {
          for (const Node* node : unit.elements[k]) all[index_of(node)] = values[k];
        }
      }
    }
    return all;
  };
  const Fallback::Call interpret = prepare_slow_path(groups);
  const auto slowly = [&] {
    const Values values = interpret();
    Values all(results.size());
    llvm::DenseMap<const Node*, Value*> value_of;
    for (const Operation& load : batch_) {
      for (const Node* node : load.results) value_of.try_emplace(node, values[value_of.size()]);
    }
    for (const Node* node : results) all[index_of(node)] = value_of[node];
    for (const Group* group : pointed) {
      const AccessGroup& extent = group->extent;
      all.push_back(
          c_.at(c_.variable(llvm::ArrayType::get(c_.b.getInt8Ty(), extent.end - extent.lowest)),
                -extent.lowest));
      for (const Unit& unit : find_units(*group)) {
        for (size_t k = 0; k < unit.elements.size(); ++k) {
          c_.store(c_.b.CreateTrunc(value_of[unit.elements[k][0]],
                                    c_.b.getIntNTy(8 * unit.element_bytes)),
                   c_.at(all.back(), unit.offset + k * unit.element_bytes));
        }
      }
    }
    return all;
  };
  const Values merged = c_.if_else(valid, BranchHint::Likely, directly, slowly);
  set_results(results, merged);
  for (size_t i = 0; i < pointed.size(); ++i) {
    for (const Unit& unit : find_units(*pointed[i]))
      load_later({.pointer = merged[results.size() + i]}, unit);
  }
}

void MemoryEmitter::flush_stores(const std::vector<Group>& groups) {
  const Group& group = groups[0];
  std::vector<std::pair<int64_t, Values>> units;
  for (const Unit& unit : find_units(group)) {
    Nodes nodes;
    for (const Nodes& element : unit.elements) nodes.push_back(element[0]);
    units.emplace_back(unit.offset, data_of(nodes, unit.element_bytes));
  }
  const auto directly = [&] {
    prefetch(group);
    for (const auto& [offset, data] : units)
      emit_store(c_, advanced(c_, group.placement, offset), data);
    return Values();
  };
  if (group.placement.valid == c_.b.getTrue()) {
    directly();
  } else {
    c_.if_else(group.placement.valid, BranchHint::Likely, directly, prepare_slow_path(groups));
  }
}

void MemoryEmitter::flush() {
  if (batch_.empty()) return;
  const std::vector<Group> groups = place_groups();
  if (batch_[0].instruction->op == Op::Load) {
    flush_loads(groups);
  } else {
    flush_stores(groups);
  }
  batch_.clear();
  is_checked_ = false;
  vectors_ = 0;
  ++batch_number_;
}

}  // namespace softwarp::engine::jit
