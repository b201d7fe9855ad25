#include "engine/jit/compiler/warp.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "engine/jit/compiler/serial_loop.h"
#include "engine/launch/grid.h"

// The part of WarpEmitter that follows branches.

namespace softwarp::engine::jit {

using ir::BlockId;
using ir::IdSet;
using ir::Op;

WarpEmitter::WarpEmitter(Context& context, const ir::Divergence& divergence)
    : c_(context),
      b_(context.b),
      kernel_(context.request.kernel),
      divergence_(divergence),
      fallback_(context),
      registers_(context, divergence, fallback_),
      serial_loops_(ir::find_serial_loops(kernel_, divergence)),
      alive_(context.variable(b_.getInt32Ty())),
      spin_budget_(context.variable(b_.getInt32Ty())),
      alive_offset_(registers_.reserve_state(4)) {
  uint32_t step = 0;
  for (BlockId id = 0; id < kernel_.blocks.size(); ++id) {
    labels_.push_back(divergence[id].reached ? Labels{c_.new_block(), c_.new_block(), nullptr,
                                                      c_.variable(b_.getInt32Ty()), step}
                                             : Labels{nullptr, nullptr, nullptr, nullptr, step});
    step += static_cast<uint32_t>(kernel_.blocks[id].instructions.size());
  }
  for (const ir::SerialLoop& loop : serial_loops_) labels_[loop.first].serial = c_.new_block();
}

const ir::Instruction& WarpEmitter::instruction_at(Position place) const {
  return kernel_.blocks[place.block].instructions[place.position];
}

uint32_t WarpEmitter::step_of(Position place) const {
  return labels_[place.block].first_step + static_cast<uint32_t>(place.position);
}

/// The lanes that the warp starts with.
Value* WarpEmitter::all_lanes() {
  const uint64_t threads = c_.request.block.volume();
  Value* full = b_.getInt32(~0U);
  if (threads % kWarpSize == 0) return full;
  return b_.CreateSelect(b_.CreateICmpEQ(c_.warp, b_.getInt32(threads / kWarpSize)),
                         b_.getInt32((1U << threads % kWarpSize) - 1), full);
}

void WarpEmitter::emit_run(Value* point, Value* state, const Exits& exits) {
  exits_ = exits;
  state_ = state;
  b_.CreateStore(b_.getInt32(kExited), exits.point);
  b_.CreateStore(c_.frame_constant(offsetof(Frame, spin_budget), b_.getInt32Ty()), spin_budget_);
  BasicBlock* start = c_.new_block();
  resumption_ = b_.CreateSwitch(point, exits.stopped);
  resumption_->addCase(b_.getInt32(kAtEntry), start);

  b_.SetInsertPoint(start);
  const ir::Divergence::BlockFacts& entry = divergence_[kernel_.entry];
  for (const uint32_t number : entry.live_in) registers_.initialise(number);
  for (const BlockId id : entry.waiting) b_.CreateStore(b_.getInt32(0), labels_[id].lanes);
  b_.CreateStore(all_lanes(), alive_);
  b_.CreateStore(all_lanes(), labels_[kernel_.entry].lanes);
  b_.CreateBr(labels_[kernel_.entry].body);

  for (BlockId id = 0; id < labels_.size(); ++id) {
    if (divergence_[id].reached) emit_block(id);
  }
  for (const ir::SerialLoop& loop : serial_loops_) emit_serial(loop);
}

void WarpEmitter::begin_block(BlockId id) {
  const ir::Divergence::BlockFacts& facts = divergence_[id];
  has_all_lanes_ = facts.waiting.empty();
  if (!facts.some_exited) b_.CreateStore(all_lanes(), alive_);
  c_.active = has_all_lanes_ && !facts.some_exited ? all_lanes() : c_.get(labels_[id].lanes);
  registers_.begin_block();
}

void WarpEmitter::emit_serial(const ir::SerialLoop& loop) {
  b_.SetInsertPoint(labels_[loop.first].serial);
  begin_block(loop.first);
  emit_serial_loop(c_, divergence_, registers_, loop, labels_[loop.first].body, exits_.abandoned);
  go_to(loop.first, loop.exit);
}

void WarpEmitter::emit_block(BlockId id) {
  const Labels& labels = labels_[id];
  BasicBlock* skip = c_.new_block();
  b_.SetInsertPoint(labels.test);
  b_.CreateCondBr(b_.CreateIsNotNull(c_.get(labels.lanes)),
                  labels.serial != nullptr ? labels.serial : labels.body, skip);
  b_.SetInsertPoint(skip);
  leave_block(id, {}, false);

  b_.SetInsertPoint(labels.body);
  begin_block(id);
  std::optional<InstructionEmitter> emitter;
  const size_t last = kernel_.blocks[id].instructions.size() - 1;
  for (size_t position = 0; position < last; ++position) {
    if (!emitter) emitter.emplace(c_, fallback_);
    emit_instruction({id, position}, *emitter);
    // Cached bounds checks do not survive a barrier, since the warp resumes from memory.
    if (instruction_at({id, position}).op == Op::BarrierSync) emitter.reset();
  }
  emit_terminator({id, last});
}

void WarpEmitter::emit_instruction(Position place, InstructionEmitter& emitter) {
  const ir::Instruction& instruction = instruction_at(place);
  c_.step = step_of(place);
  llvm::SmallVector<Lanes, 3> operands;
  for (const ir::Value operand : instruction.operands) operands.push_back(registers_.read(operand));
  switch (instruction.op) {
    case Op::Poll: return spend_spin_budget(place);
    case Op::Sleep: {
      Value* duration = b_.CreateExtractElement(vector_of(c_, with_exact_bits(c_, operands[0])),
                                                c_.first_active());
      deoptimise_unless(place, b_.CreateICmpULT(duration, b_.getInt32(kShortestSleep)));
      return spend_spin_budget(place);
    }
    case Op::BarrierSync:
      if (ir::is_syncthreads(instruction)) return emit_barrier(place, operands);
      [[fallthrough]];
    case Op::BarrierArrive: deoptimise_unless(place, b_.getFalse()); break;
    default:
      if (ir::is_collective(instruction.op)) deoptimise_unless_converged(place, operands[1]);
  }
  const Results results = emitter.emit(
      std::span(kernel_.blocks[place.block].instructions).subspan(place.position), operands);
  for (size_t i = 0; i < results.size(); ++i) {
    registers_.write(place.block, instruction.results[i].bits, results[i]);
  }
}

void WarpEmitter::emit_terminator(Position place) {
  const ir::Instruction& terminator = instruction_at(place);
  const BlockId id = place.block;
  const std::vector<BlockId>& successors = kernel_.blocks[id].successors;
  c_.step = step_of(place);
  if (terminator.op == Op::Jump) {
    if (successors[0] <= id) c_.leave_if_failed(exits_.abandoned);
    return go_to(id, successors[0]);
  }
  if (terminator.op == Op::Exit) {
    b_.CreateStore(b_.CreateAnd(c_.get(alive_), b_.CreateNot(c_.active)), alive_);
    return leave_block(id, {}, false);
  }
  if (terminator.op == Op::Trap) {
    fallback_.interpret(terminator, {}, {});
    b_.CreateUnreachable();
    return;
  }

  const Lanes value = registers_.read(terminator.operands[0]);
  if (terminator.op == Op::Dispatch) return emit_dispatch(place, value);
  if (successors[0] == successors[1] && !divergence_[id].diverges) return go_to(id, successors[0]);
  if (divergence_[id].diverges) {
    Value* taken = b_.CreateAnd(mask_of(c_, value), c_.active);
    EdgeMasks edges{{successors[1], b_.CreateXor(c_.active, taken)}};
    if (!edges.emplace(successors[0], taken).second) edges[successors[0]] = c_.active;
    return leave_block(id, edges, false);
  }
  const std::array sides{c_.new_block(), c_.new_block()};
  b_.CreateCondBr(value.word[0], sides[0], sides[1]);
  for (size_t side = 0; side < 2; ++side) {
    b_.SetInsertPoint(sides[side]);
    go_to(id, successors[side]);
  }
}

// The interpreter reports a value that leads nowhere.
void WarpEmitter::emit_dispatch(Position place, const Lanes& value) {
  const ir::Block& block = kernel_.blocks[place.block];
  std::map<uint64_t, BlockId> targets;
  for (size_t i = 0; i < block.cases.size(); ++i)
    targets.emplace(block.cases[i], block.successors[i]);
  if (!divergence_[place.block].diverges && value.shape.is_uniform()) {
    BasicBlock* nowhere = c_.new_block();
    llvm::SwitchInst* choice = b_.CreateSwitch(materialise(c_, value), nowhere);
    for (const auto& [key, target] : targets) {
      b_.SetInsertPoint(c_.new_block());
      choice->addCase(b_.getInt64(key), b_.GetInsertBlock());
      go_to(place.block, target);
    }
    b_.SetInsertPoint(nowhere);
    return deoptimise(place);
  }
  Value* keys = vector_of(c_, value);
  Value* placed = b_.getInt32(0);
  EdgeMasks edges;
  for (const auto& [key, target] : targets) {
    Value* lanes = b_.CreateAnd(
        c_.to_mask(b_.CreateICmpEQ(keys, llvm::ConstantInt::get(keys->getType(), key))), c_.active);
    Value*& edge = edges[target];
    edge = edge != nullptr ? b_.CreateOr(edge, lanes) : lanes;
    placed = b_.CreateOr(lanes, placed);
  }
  deoptimise_unless(place, b_.CreateICmpEQ(placed, c_.active));
  leave_block(place.block, edges, false);
}

void WarpEmitter::leave_block(BlockId from, const EdgeMasks& edges, bool certain) {
  const ir::Divergence::BlockFacts& facts = divergence_[from];
  EdgeMasks masks;
  IdSet live = facts.live_for_waiting;
  for (const BlockId id : facts.waiting) masks[id] = c_.get(labels_[id].lanes);
  for (const auto& [id, lanes] : edges) {
    if (divergence_.only_exits(id)) {
      b_.CreateStore(b_.CreateAnd(c_.get(alive_), b_.CreateNot(lanes)), alive_);
      continue;
    }
    Value*& mask = masks[id];
    mask = mask != nullptr ? b_.CreateOr(mask, lanes) : lanes;
    live = ir::union_of(live, divergence_[id].live_in);
  }
  if (masks.empty()) {
    b_.CreateBr(exits_.stopped);
    return;
  }

  // The next block may be reached in other ways, with more lanes waiting and more registers live.
  const BlockId next = masks.begin()->first;
  for (const BlockId id : divergence_[next].waiting) masks.emplace(id, b_.getInt32(0));
  for (const auto& [id, mask] : masks) b_.CreateStore(mask, labels_[id].lanes);
  IdSet dead;
  std::ranges::set_difference(
      ir::union_of(divergence_[next].live_in, divergence_[next].live_for_waiting), live,
      std::back_inserter(dead));
  for (const uint32_t number : dead) registers_.discard(number);
  const bool enters_serial_loop = next > from && labels_[next].serial != nullptr;
  b_.CreateBr(certain && edges.contains(next) && !enters_serial_loop ? labels_[next].body
                                                                     : labels_[next].test);
}

}  // namespace softwarp::engine::jit
