#include <map>

#include "engine/jit/compiler/warp.h"

// The part of WarpEmitter that stops a warp: at a barrier, or to deoptimise.

namespace softwarp::engine::jit {
namespace {

constexpr uint32_t kFirstBarrier = WarpEmitter::kExited + 1;

}  // namespace

void WarpEmitter::emit_barrier(Position place, Operands operands) {
  if (!has_all_lanes_) deoptimise_unless(place, b_.CreateICmpEQ(c_.active, c_.get(alive_)));
  has_all_lanes_ = true;
  const std::vector<ir::Value>& results = instruction_at(place).results;
  if (!results.empty()) {
    Value* true_votes = b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop,
                                                b_.CreateAnd(mask_of(c_, operands[2]), c_.active));
    b_.CreateStore(b_.CreateAdd(c_.get(exits_.votes), true_votes), exits_.votes);
  }
  // A value that was saved at an earlier barrier, and has not changed, is still there.
  const ir::IdSet changed = divergence_.written_since_barrier(place.block, place.position);
  for (const uint32_t number : divergence_.live_before(place.block, place.position)) {
    if (ir::contains(changed, number)) registers_.save(number, state_);
  }
  if (divergence_[place.block].some_exited) c_.store(c_.active, c_.at(state_, alive_offset_));
  llvm::ConstantInt* point = b_.getInt32(kFirstBarrier + barriers_.size());
  barriers_.push_back(place);
  b_.CreateStore(point, exits_.point);
  b_.CreateBr(exits_.stopped);

  b_.SetInsertPoint(c_.new_block());
  resumption_->addCase(point, b_.GetInsertBlock());
  restore(place, state_);
  if (!results.empty()) registers_.write(place.block, results[0].bits, last_votes());
}

Lanes WarpEmitter::last_votes() {
  return from_materialised(c_, ir::Shape::uniform(ir::Type::B32), c_.get(exits_.last_votes));
}

void WarpEmitter::spend_spin_budget(Position place) {
  b_.CreateStore(b_.CreateSub(c_.get(spin_budget_), b_.getInt32(1)), spin_budget_);
  deoptimise_unless(place, b_.CreateIsNotNull(c_.get(spin_budget_)));
}

void WarpEmitter::restore(Position barrier, Value* state) {
  const ir::Divergence::BlockFacts& facts = divergence_[barrier.block];
  c_.active =
      facts.some_exited ? c_.load(b_.getInt32Ty(), c_.at(state, alive_offset_)) : all_lanes();
  b_.CreateStore(c_.active, alive_);
  for (const ir::BlockId id : facts.waiting) b_.CreateStore(b_.getInt32(0), labels_[id].lanes);
  for (const uint32_t number : facts.live_for_waiting) registers_.discard(number);
  registers_.restore(divergence_.live_before(barrier.block, barrier.position), state);
}

void WarpEmitter::deoptimise_unless_converged(Position place, const Lanes& members) {
  if (has_all_lanes_) return;
  Value* awaited = materialise(c_, with_exact_bits(c_, members));
  if (awaited->getType()->isVectorTy()) {
    awaited = b_.CreateOrReduce(b_.CreateSelect(c_.to_bits(c_.active), awaited,
                                                llvm::Constant::getNullValue(awaited->getType())));
  }
  deoptimise_unless(
      place, b_.CreateIsNull(b_.CreateAnd(awaited, b_.CreateXor(c_.get(alive_), c_.active))));
  has_all_lanes_ = members.shape.word.constant() == ~0U;
}

void WarpEmitter::deoptimise_unless(Position place, Value* condition) {
  BasicBlock* otherwise = c_.new_block();
  c_.expect(condition, otherwise);
  const llvm::IRBuilder<>::InsertPointGuard guard(b_);
  b_.SetInsertPoint(otherwise);
  deoptimise(place);
}

// The interpreter's registers share slots, so each is written only for the lanes that need it.
void WarpEmitter::deoptimise(Position place) {
  std::map<uint32_t, Value*> needed_by;
  for (const ir::BlockId id : divergence_[place.block].waiting) {
    Value* lanes = c_.get(labels_[id].lanes);
    c_.call_back(offsetof(Frame, deoptimise), {b_.getInt32(step_of({id, 0})), lanes});
    for (const uint32_t number : divergence_[id].live_in) {
      Value*& mask = needed_by[number];
      mask = mask != nullptr ? b_.CreateOr(mask, lanes) : lanes;
    }
  }
  for (const uint32_t number : divergence_.live_before(place.block, place.position)) {
    if (const auto found = needed_by.find(number); found != needed_by.end()) {
      found->second = b_.CreateOr(found->second, c_.active);
    } else {
      fallback_.spill(number, registers_.read(kernel_.registers[number]), c_.active);
    }
  }
  for (const auto& [number, lanes] : needed_by) {
    fallback_.spill(number, registers_.read_all_lanes(number), lanes);
  }
  c_.call_back(offsetof(Frame, deoptimise), {b_.getInt32(step_of(place)), c_.active});
  b_.CreateBr(exits_.deoptimised);
}

void WarpEmitter::emit_deoptimise_suspended(Value* point, Value* state, Value* released,
                                            BasicBlock* done) {
  llvm::SwitchInst* choice = b_.CreateSwitch(point, done);
  const auto begin_case = [&](uint32_t number) {
    b_.SetInsertPoint(c_.new_block());
    choice->addCase(b_.getInt32(number), b_.GetInsertBlock());
  };
  begin_case(kAtEntry);
  c_.call_back(offsetof(Frame, deoptimise),
               {b_.getInt32(step_of({kernel_.entry, 0})), all_lanes()});
  b_.CreateBr(done);
  for (size_t i = 0; i < barriers_.size(); ++i) {
    const Position barrier = barriers_[i];
    begin_case(kFirstBarrier + i);
    restore(barrier, state);
    for (const uint32_t number : divergence_.live_before(barrier.block, barrier.position)) {
      fallback_.spill(number, registers_.read_all_lanes(number), c_.active);
    }
    for (const ir::Value result : instruction_at(barrier).results) {
      fallback_.spill(result.bits, last_votes(),
                      b_.CreateSelect(released, c_.active, b_.getInt32(0)));
    }
    Value* step =
        b_.CreateAdd(b_.getInt32(step_of(barrier)), b_.CreateZExt(released, b_.getInt32Ty()));
    c_.call_back(offsetof(Frame, deoptimise), {step, c_.active});
    b_.CreateBr(done);
  }
}

}  // namespace softwarp::engine::jit
