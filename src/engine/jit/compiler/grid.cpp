#include "engine/jit/compiler/grid.h"

#include <llvm/IR/CFG.h>

#include <bit>

#include "engine/jit/compiler/warp.h"
#include "support/align.h"

namespace softwarp::engine::jit {
namespace {

/// Emits the loops around a warp's code: over blocks, over rounds from barrier to barrier, and over
/// warps. The state holds each warp's resume point, followed by each warp's saved registers.
class GridEmitter {
 public:
  GridEmitter(const Request& request, llvm::Module& module)
      : c_(request, module),
        b_(c_.b),
        divergence_(request.kernel, c_.rules),
        warp_(c_, divergence_),
        warps_(static_cast<uint32_t>(divide_up(request.block.volume(), kWarpSize))),
        stride_(new llvm::FreezeInst(b_.getInt32(0))),
        exits_{c_.variable(b_.getInt32Ty()),
               c_.variable(b_.getInt32Ty()),
               c_.variable(b_.getInt32Ty()),
               c_.new_block(),
               c_.new_block(),
               c_.new_block()} {}

  void run() {
    b_.Insert(stride_);
    BasicBlock* query = c_.new_block();
    c_.expect(b_.CreateIsNotNull(c_.frame), query);
    emit_blocks();
    b_.SetInsertPoint(exits_.abandoned);
    b_.CreateRet(b_.getInt64(0));
    emit_deoptimisation();

    // Only now is it known how much each warp saves.
    const uint32_t stride = align_up(warp_.state_bytes(), 64);
    stride_->setOperand(0, b_.getInt32(stride));
    b_.SetInsertPoint(query);
    b_.CreateRet(
        b_.getInt64(std::bit_cast<uint64_t>(MemoryNeeds{c_.sites, kPointBytes + warps_ * stride})));
  }

 private:
  static constexpr uint32_t kPointBytes = 4 * 32;

  Value* point_of(Value* warp) { return b_.CreateGEP(b_.getInt32Ty(), c_.state, warp); }

  Value* state_of(Value* warp) {
    return c_.at(c_.at(c_.state, kPointBytes),
                 b_.CreateZExt(b_.CreateMul(warp, stride_), b_.getInt64Ty()));
  }

  BasicBlock* begin_loop() {
    BasicBlock* head = c_.new_block();
    b_.CreateBr(head);
    b_.SetInsertPoint(head);
    return head;
  }

  void end_loop(Value* again, BasicBlock* head) {
    BasicBlock* after = c_.new_block();
    b_.CreateCondBr(again, head, after);
    b_.SetInsertPoint(after);
  }

  void for_each_warp(llvm::function_ref<void()> body) {
    llvm::AllocaInst* counter = c_.variable(b_.getInt32Ty());
    b_.CreateStore(b_.getInt32(0), counter);
    BasicBlock* head = begin_loop();
    c_.warp = c_.get(counter);
    body();
    Value* next = b_.CreateAdd(c_.warp, b_.getInt32(1));
    b_.CreateStore(next, counter);
    end_loop(b_.CreateICmpULT(next, b_.getInt32(warps_)), head);
  }

  Value* position_field(uint32_t axis) { return c_.field(offsetof(Frame, position) + axis * 4); }

  void emit_blocks() {
    BasicBlock* next_block = begin_loop();
    for (uint32_t axis = 0; axis < 3; ++axis) {
      c_.block_position[axis] = c_.load(b_.getInt32Ty(), position_field(axis));
    }
    c_.store(
        llvm::Constant::getNullValue(Context::lanes_of(b_.getInt8Ty(), ir::kZeroedSharedBytes)),
        c_.frame_pointer(offsetof(Frame, shared)), ir::Space::Shared);
    emit_rounds();

    Value* carry = b_.getTrue();
    for (uint32_t axis = 0; axis < 3; ++axis) {
      Value* next = b_.CreateAdd(c_.block_position[axis], b_.CreateZExt(carry, b_.getInt32Ty()));
      carry = b_.CreateICmpEQ(next,
                              c_.frame_constant(offsetof(Frame, grid) + axis * 4, b_.getInt32Ty()));
      c_.store(b_.CreateSelect(carry, b_.getInt32(0), next), position_field(axis));
    }
    Value* index =
        b_.CreateAdd(c_.load(b_.getInt64Ty(), c_.field(offsetof(Frame, index))), b_.getInt64(1));
    c_.store(index, c_.field(offsetof(Frame, index)));
    end_loop(b_.CreateICmpULT(index, c_.frame_constant(offsetof(Frame, end), b_.getInt64Ty())),
             next_block);
    b_.CreateRet(b_.getInt64(0));
  }

  /// In a round every warp runs to a barrier or to its end, which is what completes the barrier.
  void emit_rounds() {
    const bool resumes = divergence_.has_syncthreads();
    Value* at_start = b_.getInt32(WarpEmitter::kAtEntry);
    for (uint32_t warp = 0; resumes && warp < warps_; ++warp)
      c_.store(at_start, point_of(b_.getInt32(warp)));
    llvm::AllocaInst* waiting = c_.variable(b_.getInt1Ty());
    b_.CreateStore(b_.getInt32(0), exits_.votes);
    BasicBlock* next_round = begin_loop();
    b_.CreateStore(c_.get(exits_.votes), exits_.last_votes);
    b_.CreateStore(b_.getInt32(0), exits_.votes);
    b_.CreateStore(b_.getFalse(), waiting);
    for_each_warp([&] {
      warp_.emit_run(resumes ? c_.load(b_.getInt32Ty(), point_of(c_.warp)) : at_start,
                     state_of(c_.warp), exits_);
      b_.SetInsertPoint(exits_.stopped);
      if (!resumes) return;
      Value* point = c_.get(exits_.point);
      c_.store(point, point_of(c_.warp));
      b_.CreateStore(
          b_.CreateOr(c_.get(waiting), b_.CreateICmpNE(point, b_.getInt32(WarpEmitter::kExited))),
          waiting);
    });
    end_loop(c_.get(waiting), next_round);
  }

  /// One warp has deoptimised, so all others of the block must too.
  void emit_deoptimisation() {
    b_.SetInsertPoint(exits_.deoptimised);
    Value* first = c_.warp;
    if (llvm::pred_empty(exits_.deoptimised)) {
      b_.CreateUnreachable();
      return;
    }
    for_each_warp([&] {
      Value* later = b_.CreateICmpUGT(c_.warp, first);
      Value* exited = b_.getInt32(WarpEmitter::kExited);
      Value* point = divergence_.has_syncthreads()
                         ? c_.load(b_.getInt32Ty(), point_of(c_.warp))
                         : b_.CreateSelect(later, b_.getInt32(WarpEmitter::kAtEntry), exited);
      BasicBlock* done = c_.new_block();
      warp_.emit_deoptimise_suspended(
          b_.CreateSelect(b_.CreateICmpEQ(c_.warp, first), exited, point), state_of(c_.warp), later,
          done);
      b_.SetInsertPoint(done);
    });
    b_.CreateRet(b_.getInt64(1));
  }

  Context c_;
  llvm::IRBuilder<>& b_;
  const ir::Divergence divergence_;
  WarpEmitter warp_;
  const uint32_t warps_;
  llvm::Instruction* stride_;  ///< Of the warps' states.
  const WarpEmitter::Exits exits_;
};

}  // namespace

void emit_entry(const Request& request, llvm::Module& module) {
  GridEmitter(request, module).run();
}

}  // namespace softwarp::engine::jit
