#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/transfers.h"
#include "ir/lane_op.h"
#include "support/device_address.h"

namespace softwarp::engine::jit {
namespace {

constexpr auto kOrdering = llvm::AtomicOrdering::SequentiallyConsistent;
/// A bit for each pause after a failed compare-and-swap. Cores that retry at once pass the cache
/// line to and fro, which is several times slower than one core alone.
constexpr uint32_t kBackoff = UINT32_MAX;

/// One atomic instruction. Lanes take effect in order, as in the interpreter.
class AtomicEmitter {
 public:
  AtomicEmitter(Context& context, const ir::Instruction& atomic, const Values& data,
                bool is_private)
      : c_(context),
        b_(context.b),
        atomic_(atomic),
        type_(b_.getIntNTy(atomic.element_bytes * 8)),
        data_(data),
        is_private_(is_private),
        returns_(context.reads[atomic.results[0].bits] != 0) {
    for (size_t i = 0; i < data.size(); ++i) {
      if (data[i]->getType()->isVectorTy()) c_.store(data[i], c_.scratch(2 + i));
    }
  }

  Value* run(const Placement& placement) {
    Value* one_address = common_pointer(c_, placement);
    if (one_address != nullptr && !returns_ && adds_in_hardware()) {
      Value* all = c_.as_lanes(data_[0]);
      add(one_address,
          b_.CreateAddReduce(b_.CreateSelect(c_.to_bits(c_.active), all,
                                             llvm::Constant::getNullValue(all->getType()))));
    } else if (one_address != nullptr) {
      // The lanes' updates of a single address are folded into one read-modify-write.
      modify(one_address, [&](Value* old) { return fold(old); });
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
      // An update in private memory is so cheap that the loop's overhead matters, so a full warp's
      // is unrolled.
      c_.if_else(is_private_ ? c_.is_full() : b_.getFalse(), Context::BranchHint::None, unrolled,
                 one_by_one);
    }
    return b_.CreateFreeze(c_.load(c_.lanes_of(type_), c_.scratch(1)));
  }

 private:
  /// The value after all lanes' updates.
  Value* fold(Value* old) {
    const auto in_general = [&] {
      llvm::AllocaInst* current = c_.variable(type_);
      b_.CreateStore(old, current);
      c_.for_each_bit(c_.active,
                      [&](Value* lane) { b_.CreateStore(next(c_.get(current), lane), current); });
      return Values{c_.get(current)};
    };
    if (returns_ || atomic_.combine != ir::Op::FloatAdd || !type_->isIntegerTy(32) ||
        !data_[0]->getType()->isVectorTy()) {
      return in_general()[0];
    }
    // Sums of multiples of the least normal number are never subnormal, so nothing needs flushing,
    // and the chain of dependent instructions is only the additions.
    constexpr uint32_t kLeastCoarse = (1 + 23) << 23;
    const auto is_coarse = [&](Value* bits) {
      return b_.CreateICmpUGE(c_.plus(b_.CreateAnd(bits, INT32_MAX), -1),
                              llvm::ConstantInt::get(bits->getType(), kLeastCoarse - 1));
    };
    Value* terms =
        b_.CreateSelect(c_.to_bits(c_.active), data_[0], c_.splat(b_.getInt32(1U << 31)));
    const auto in_order = [&] {
      Value* total = b_.CreateFAddReduce(b_.CreateBitCast(old, b_.getFloatTy()),
                                         b_.CreateBitCast(terms, c_.lanes_of(b_.getFloatTy())));
      return Values{canonicalise(c_, b_.CreateBitCast(total, type_))};
    };
    Value* are_many = b_.CreateICmpUGT(b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, c_.active),
                                       b_.getInt32(c_.width / 4));
    return c_.if_else(
        b_.CreateAnd({are_many, is_coarse(old), b_.CreateAndReduce(is_coarse(terms))}),
        Context::BranchHint::None, in_order, in_general)[0];
  }

  [[nodiscard]] bool is_shared() const { return atomic_.space == ir::Space::Shared; }

  [[nodiscard]] bool adds_in_hardware() const {
    return atomic_.combine == ir::Op::Add && (!is_private_ || !returns_);
  }

  Value* add(Value* pointer, Value* amount) {
    if (is_private_) {
      modify(pointer, [&](Value* old) { return b_.CreateAdd(old, amount); });
      return nullptr;
    }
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
    if (is_private_) {
      const Memory memory = is_shared() ? Memory::Shared : Memory::Global;
      return c_.store(change(c_.load(type_, pointer, memory)), pointer, memory);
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
    BasicBlock* lost = c_.new_block();
    b_.CreateCondBr(b_.CreateExtractValue(outcome, 1), done, lost);
    b_.SetInsertPoint(lost);
    c_.for_each_bit(b_.getInt32(kBackoff), [&](Value* /*round*/) { c_.target.pause(c_); });
    b_.CreateBr(attempt);
    b_.SetInsertPoint(done);
  }

  Context& c_;
  Builder& b_;
  const ir::Instruction& atomic_;
  llvm::Type* type_;
  const Values& data_;
  bool is_private_;  ///< Whether only this host thread uses the memory.
  bool returns_;
};

}  // namespace

Value* emit_atomic(Context& c, const ir::Instruction& atomic, const Placement& placement,
                   const Values& data) {
  const auto emit = [&](bool is_private) {
    return Values{AtomicEmitter(c, atomic, data, is_private).run(placement)};
  };
  // An allocation's own pages are 0 or kHostOffset away from its address, and a copy is elsewhere.
  const auto is_copy = [&] {
    Value* to_host = c.b.CreatePtrToInt(placement.host, c.b.getInt64Ty());
    return c.b.CreateIsNotNull(c.b.CreateAnd(to_host, ~kHostOffset));
  };
  // Only one host thread runs a block, so shared memory is private too.
  Value* is_private =
      c.may_be_private(atomic) ? is_copy() : c.b.getInt1(atomic.space == ir::Space::Shared);
  return c.if_else(
      is_private, Context::BranchHint::None, [&] { return emit(true); },
      [&] { return emit(false); })[0];
}

}  // namespace softwarp::engine::jit
