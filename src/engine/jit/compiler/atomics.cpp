#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/transfers.h"
#include "ir/lane_op.h"

namespace softwarp::engine::jit {
namespace {

constexpr auto kOrdering = llvm::AtomicOrdering::SequentiallyConsistent;

/// One atomic instruction. Lanes take effect in order, as in the interpreter.
class AtomicEmitter {
 public:
  AtomicEmitter(Context& context, const ir::Instruction& atomic, const Values& data)
      : c_(context),
        b_(context.b),
        atomic_(atomic),
        type_(b_.getIntNTy(atomic.element_bytes * 8)),
        data_(data),
        returns_(context.reads[atomic.results[0].bits] != 0) {
    for (size_t i = 0; i < data.size(); ++i) {
      if (data[i]->getType()->isVectorTy()) c_.store(data[i], c_.scratch(2 + i));
    }
  }

  Value* run(const Placement& placement) {
    Value* one_address = common_pointer(c_, placement);
    if (one_address != nullptr && !returns_ && adds_in_hardware()) {
      Value* all = data_[0]->getType()->isVectorTy() ? data_[0] : c_.splat(data_[0]);
      add(one_address,
          b_.CreateAddReduce(b_.CreateSelect(c_.to_bits(c_.active), all,
                                             llvm::Constant::getNullValue(all->getType()))));
    } else if (one_address != nullptr) {
      // The lanes' updates of a single address are folded into one read-modify-write.
      modify(one_address, [&](Value* old) {
        llvm::AllocaInst* current = c_.variable(type_);
        b_.CreateStore(old, current);
        c_.for_each_bit(c_.active,
                        [&](Value* lane) { b_.CreateStore(next(c_.get(current), lane), current); });
        return c_.get(current);
      });
    } else {
      const auto locate = locate_lanes(c_, placement);
      const auto one_by_one = [&] {
        c_.for_each_bit(c_.active, [&](Value* lane) { update_lane(locate(lane), lane); });
        return Values();
      };
      const auto unrolled = [&] {
        for (uint32_t lane = 0; lane < c_.width; ++lane)
          update_lane(locate(b_.getInt64(lane)), b_.getInt64(lane));
        return Values();
      };
      // An update in shared memory is so cheap that the loop's overhead matters, so a full warp's
      // is unrolled.
      c_.if_else(is_shared() ? c_.is_full() : b_.getFalse(), Context::BranchHint::None, unrolled,
                 one_by_one);
    }
    return b_.CreateFreeze(c_.load(c_.lanes_of(type_), c_.scratch(1)));
  }

 private:
  [[nodiscard]] bool is_shared() const { return atomic_.space == ir::Space::Shared; }

  [[nodiscard]] bool adds_in_hardware() const {
    return !is_shared() && atomic_.combine == ir::Op::Add;
  }

  Value* add(Value* pointer, Value* amount) {
    return b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, pointer, amount, {}, kOrdering);
  }

  Value* operand(size_t i, Value* lane) {
    if (!data_[i]->getType()->isVectorTy()) return data_[i];
    return c_.load(type_, b_.CreateGEP(type_, c_.scratch(2 + i), lane));
  }

  void set_result(Value* lane, Value* old) {
    if (returns_) c_.store(old, b_.CreateGEP(type_, c_.scratch(1), lane));
  }

  /// Records `old` as the lane's result, and returns the value after the lane's update.
  Value* next(Value* old, Value* lane) {
    set_result(lane, old);
    const ir::Type type = atomic_.results[0].type;
    const auto flushed = [&](Value* value) {
      return atomic_.flush && !is_shared() ? c_.semantics.emit(b_, ir::Op::Flush, value) : value;
    };
    Values x{old};
    for (size_t i = 0; i < data_.size(); ++i) x.push_back(operand(i, lane));
    for (Value*& value : x) value = flushed(b_.CreateZExt(value, c_.scalar_type(type)));
    Value* result = flushed(c_.semantics.emit(b_, atomic_.combine, x));
    if (ir::lane_op_info(atomic_.combine, type).f32_result) result = canonicalise(c_, result);
    return b_.CreateTrunc(result, type_);
  }

  void update_lane(Value* pointer, Value* lane) {
    if (!adds_in_hardware()) {
      return modify(pointer, [&](Value* old) { return next(old, lane); });
    }
    set_result(lane, add(pointer, operand(0, lane)));
  }

  void modify(Value* pointer, llvm::function_ref<Value*(Value*)> change) {
    if (is_shared()) {  // Only this host thread runs the block.
      return c_.store(change(c_.load(type_, pointer, Memory::Shared)), pointer, Memory::Shared);
    }
    BasicBlock* attempt = c_.new_block();
    BasicBlock* write = c_.new_block();
    BasicBlock* done = c_.new_block();
    b_.CreateBr(attempt);
    b_.SetInsertPoint(attempt);
    llvm::LoadInst* old = b_.CreateLoad(type_, pointer);
    old->setAtomic(kOrdering);
    Value* updated = change(old);
    b_.CreateCondBr(b_.CreateICmpEQ(updated, old), done, write);
    b_.SetInsertPoint(write);
    Value* outcome = b_.CreateAtomicCmpXchg(pointer, old, updated, {}, kOrdering, kOrdering);
    b_.CreateCondBr(b_.CreateExtractValue(outcome, 1), done, attempt);
    b_.SetInsertPoint(done);
  }

  Context& c_;
  Builder& b_;
  const ir::Instruction& atomic_;
  llvm::Type* type_;
  const Values& data_;
  bool returns_;
};

}  // namespace

Value* emit_atomic(Context& c, const ir::Instruction& atomic, const Placement& placement,
                   const Values& data) {
  return AtomicEmitter(c, atomic, data).run(placement);
}

}  // namespace softwarp::engine::jit
