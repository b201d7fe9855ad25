#include "ir/analysis/divergence.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/analysis/liveness.h"

namespace softwarp::ir {
namespace {

/// Widening: a shape that has changed this often belongs to a loop, and loses its range.
constexpr uint8_t kMaxWidenings = 3;
/// The most instructions that rematerialising one register may take.
constexpr uint32_t kMaxRematLength = 48;

bool is_rematerialisable(const Instruction& instruction) {
  using enum Op;
  if (instruction.op == Load) {
    return instruction.space == Space::Param && !instruction.operands[0].is_register;
  }
  if (instruction.op == Special) {
    return instruction.immediate <= static_cast<int64_t>(SpecialRegister::Warp) ||
           instruction.immediate == static_cast<int64_t>(SpecialRegister::DynamicSharedBase);
  }
  constexpr std::array kOps{Move, Add,  Sub,  Mul,        Mad,        And,     Or,       Xor,
                            Shl,  ShrU, ShrS, ZeroExtend, SignExtend, LowWord, MulWideU, MulWideS};
  return std::ranges::count(kOps, instruction.op) != 0;
}

}  // namespace

IdSet union_of(const IdSet& a, const IdSet& b) {
  IdSet all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

bool contains(const IdSet& set, uint32_t id) { return std::ranges::binary_search(set, id); }

bool is_syncthreads(const Instruction& instruction) {
  const auto is_zero = [](Value operand) { return operand == Value::constant(Type::B32, 0); };
  return instruction.op == Op::BarrierSync && is_zero(instruction.operands[0]) &&
         is_zero(instruction.operands[1]);
}

Divergence::Divergence(const Kernel& kernel, const ShapeRules& rules)
    : kernel_(kernel),
      rules_(rules),
      blocks_(kernel.blocks.size()),
      shapes_(kernel.registers.size()),
      widenings_(shapes_.size()),
      crosses_blocks_(shapes_.size()),
      remat_instructions_(shapes_.size()),
      predecessors_(blocks_.size()) {
  for_each_live_in(kernel.blocks, shapes_.size(), [&](uint32_t number, BlockId id) {
    blocks_[id].live_in.push_back(number);
    crosses_blocks_[number] = true;
  });
  for (BlockId id = 0; id < blocks_.size(); ++id) {
    for (const BlockId next : kernel.blocks[id].successors) predecessors_[next].push_back(id);
  }
  find_barriers();
  find_rematerialisable();
  blocks_[kernel.entry].reached = true;
  iterate_to_fixed_point();
  // A live-in register that still has no shape is read without ever being written.
  for (const uint32_t number : blocks_[kernel.entry].live_in) {
    if (!shapes_[number]) widen(number, Shape::uniform(kernel.registers[number].type));
  }
  iterate_to_fixed_point();
}

Shape Divergence::shape(uint32_t number) const {
  return shapes_[number].value_or(Shape::uniform(kernel_.registers[number].type));
}

bool Divergence::needs_masked_write(BlockId id, uint32_t number) const {
  return remat_instructions_[number] == nullptr && contains(blocks_[id].live_for_waiting, number);
}

bool Divergence::only_exits(BlockId id) const {
  return kernel_.blocks[id].instructions.front().op == Op::Exit;
}

IdSet Divergence::live_before(BlockId id, size_t position) const {
  const Block& block = kernel_.blocks[id];
  std::set<uint32_t> live;
  for (const BlockId next : block.successors) {
    live.insert(blocks_[next].live_in.begin(), blocks_[next].live_in.end());
  }
  for (const Instruction& instruction :
       std::views::reverse(std::span(block.instructions).subspan(position))) {
    for (const Value result : instruction.results) live.erase(result.bits);
    for (const Value operand : instruction.operands) {
      if (operand.is_register) live.insert(operand.bits);
    }
  }
  return {live.begin(), live.end()};
}

IdSet Divergence::written_since_barrier(BlockId id, size_t position) const {
  std::set<uint32_t> written;
  std::vector<bool> seen(blocks_.size());
  std::vector<std::pair<BlockId, size_t>> pending{{id, position}};
  while (!pending.empty()) {
    auto [block, end] = pending.back();
    pending.pop_back();
    const std::vector<Instruction>& instructions = kernel_.blocks[block].instructions;
    for (; end != 0 && !is_syncthreads(instructions[end - 1]); --end) {
      for (const Value result : instructions[end - 1].results) written.insert(result.bits);
    }
    if (end != 0) {
      for (const Value votes : instructions[end - 1].results) written.insert(votes.bits);
      continue;
    }
    if (block == kernel_.entry)
      written.insert(blocks_[block].live_in.begin(), blocks_[block].live_in.end());
    for (const BlockId before : predecessors_[block]) {
      if (!seen[before]) pending.emplace_back(before, kernel_.blocks[before].instructions.size());
      seen[before] = true;
    }
  }
  return {written.begin(), written.end()};
}

/// Other warps run during a barrier, so a value that is live across one is treated like a value
/// that is live across blocks: it is stored in the register's overall shape.
void Divergence::find_barriers() {
  for (BlockId id = 0; id < blocks_.size(); ++id) {
    const std::vector<Instruction>& instructions = kernel_.blocks[id].instructions;
    for (size_t position = 0; position < instructions.size(); ++position) {
      if (!is_syncthreads(instructions[position])) continue;
      has_syncthreads_ = true;
      for (const uint32_t number : live_before(id, position)) crosses_blocks_[number] = true;
    }
  }
}

void Divergence::find_rematerialisable() {
  std::vector<uint32_t> writes(remat_instructions_.size());
  for (const Block& block : kernel_.blocks) {
    for (const Instruction& instruction : block.instructions) {
      for (const Value result : instruction.results) ++writes[result.bits];
    }
  }
  std::vector<uint32_t> lengths(remat_instructions_.size(), kMaxRematLength + 1);
  for (const Block& block : kernel_.blocks) {
    for (const Instruction& instruction : block.instructions) {
      uint32_t length = 1;
      for (const Value operand : instruction.operands) {
        if (operand.is_register) length += lengths[operand.bits];
      }
      if (length > kMaxRematLength || !is_rematerialisable(instruction)) continue;
      for (const Value result : instruction.results) {
        if (writes[result.bits] != 1) continue;
        remat_instructions_[result.bits] = &instruction;
        lengths[result.bits] = length;
      }
    }
  }
}

void Divergence::iterate_to_fixed_point() {
  do {
    changed_ = false;
    for (BlockId id = 0; id < blocks_.size(); ++id) {
      if (blocks_[id].reached) visit(id);
    }
  } while (changed_);
}

void Divergence::visit(BlockId id) {
  const Block& block = kernel_.blocks[id];
  // Inside a block, a register has the shape of its latest value.
  std::unordered_map<uint64_t, std::optional<Shape>> latest;
  std::vector<Shape> operands;
  const auto read = [&](const Instruction& instruction) {
    operands.clear();
    for (const Value operand : instruction.operands) {
      const auto found = latest.find(operand.bits);
      const std::optional<Shape> shape = !operand.is_register    ? Shape::of(operand)
                                         : found != latest.end() ? found->second
                                                                 : shapes_[operand.bits];
      if (!shape) return false;
      operands.push_back(*shape);
    }
    return true;
  };
  for (const Instruction& instruction : block.instructions) {
    if (is_syncthreads(instruction)) latest.clear();
    if (instruction.results.empty()) continue;
    std::optional<Shape> shape;
    if (read(instruction)) shape = rules_.apply(instruction, operands).shape;
    for (const Value result : instruction.results) {
      const auto number = static_cast<uint32_t>(result.bits);
      latest[number] = shape;
      if (!shape) continue;
      widen(number, *shape);
      if (!needs_masked_write(id, number)) continue;
      Shape mixed = *shapes_[number];
      mixed.word.varies = mixed.type != Type::B64;
      mixed.wide.varies = mixed.type == Type::B64;
      widen(number, mixed);
    }
  }

  BlockFacts& facts = blocks_[id];
  if (read(block.instructions.back()) && block.successors.size() > 1) {
    facts.diverges = facts.diverges || !operands[0].is_uniform();
  }
  IdSet targets;
  for (const BlockId next : block.successors) {
    if (!only_exits(next)) targets = union_of(targets, {next});
  }
  const bool exits =
      block.successors.empty() ||
      std::ranges::any_of(block.successors, [&](BlockId next) { return only_exits(next); });
  if (facts.diverges) {
    propagate(union_of(facts.waiting, targets), facts.some_exited || exits);
  } else {
    for (const BlockId next : targets)
      propagate(union_of(facts.waiting, {next}), facts.some_exited);
  }
  // The waiting lanes run next if this block's lanes exit, or if none entered it.
  propagate(facts.waiting, facts.some_exited || exits);
}

void Divergence::widen(uint32_t number, const Shape& shape) {
  std::optional<Shape>& held = shapes_[number];
  Shape joined = held ? rules_.join(*held, shape) : shape;
  if (held == joined) return;
  if (widenings_[number] < kMaxWidenings) {
    ++widenings_[number];
  } else {
    joined.word.low = AffineForm().low;
    joined.word.high = AffineForm().high;
  }
  held = joined;
  changed_ = true;
}

void Divergence::propagate(IdSet blocks, bool some_exited) {
  if (blocks.empty()) return;
  BlockFacts& next = blocks_[blocks.front()];
  blocks.erase(blocks.begin());
  for (const BlockId id : blocks) {
    if (contains(next.waiting, id)) continue;
    next.waiting = union_of(next.waiting, {id});
    next.live_for_waiting = union_of(next.live_for_waiting, blocks_[id].live_in);
    changed_ = true;
  }
  changed_ = changed_ || !next.reached || (some_exited && !next.some_exited);
  next.reached = true;
  next.some_exited = next.some_exited || some_exited;
}

}  // namespace softwarp::ir
