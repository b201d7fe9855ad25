#include "engine/jit/compiler/grid.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "engine/jit/compiler/region.h"
#include "ir/analysis/cost.h"

namespace softwarp::engine::jit {
namespace {

/// How much code the extra versions of all regions may add, as ir::code_size() counts it.
constexpr int64_t kVersionBudget = 3000;

/// Emits the loop over thread blocks, and in it the scheduler, which always runs the earliest
/// region that has pending warps. Consecutive regions share a function, up to a size.
class GridEmitter {
 public:
  GridEmitter(const Request& request, const Target& target, llvm::Module& module)
      : c_(request, target, module), b_(c_.b), services_(c_), regions_(c_.plan.regions().all()) {
    uint32_t size = ir::kMaxFunctionSize;
    for (uint32_t number = 0; number < regions_.size(); ++number) {
      size += regions_[number].size;
      if (size > ir::kMaxFunctionSize) {
        starts_.push_back(number);
        size = regions_[number].size;
      }
    }
    starts_.push_back(regions_.size());

    const std::vector<ir::BlockSpan> cycles = ir::outermost_cycles(c_.plan.kernel().blocks);
    const bool is_large = is_large_kernel(request.kernel);
    for (const ir::Region& region : regions_) {
      is_cold_.push_back(
          is_large && std::ranges::all_of(
                          std::span(cycles).subspan(region.first, region.last + 1 - region.first),
                          [](ir::BlockSpan span) { return span.first == span.last; }));
    }
  }

  ir::ThreadOrder run() {
    // The code is entered at its first byte, so this function comes first.
    llvm::Function* entry = begin_function();
    entry->setLinkage(llvm::Function::ExternalLinkage);
    std::vector<llvm::Function*> parts;
    for (uint32_t part = 0; part < part_count(); ++part) parts.push_back(emit_part(part));
    if (parts.size() == 1) parts[0]->addFnAttr(llvm::Attribute::AlwaysInline);

    b_.SetInsertPoint(&entry->getEntryBlock());
    c_.frame = entry->getArg(0);
    c_.state = entry->getArg(1);
    BasicBlock* query = c_.new_block();
    c_.expect(b_.CreateIsNotNull(c_.frame), query);
    emit_blocks(parts);
    b_.SetInsertPoint(query);
    c_.store(c_.words({services_.addressing.sites(), c_.layout.control_bytes(), c_.layout.bytes(),
                       c_.request.resumable ? 1U : 0U, c_.reduces_privately ? 1U : 0U,
                       c_.plan.thread_order().rows, c_.plan.thread_order().row_length,
                       c_.plan.thread_order().is_serial}),
             c_.state);
    b_.CreateRet(b_.getInt32(0));
    return c_.plan.thread_order();
  }

 private:
  // A part returns the number of the part to go on with, or one of these.
  static constexpr uint32_t kDeoptimised = ~0U;
  static constexpr uint32_t kAbandoned = ~1U;

  [[nodiscard]] uint32_t part_count() const { return starts_.size() - 1; }
  [[nodiscard]] uint32_t part_of(uint32_t region) const {
    return std::ranges::upper_bound(starts_, region) - starts_.begin() - 1;
  }

  llvm::Function* begin_function() {
    llvm::Function* function = c_.begin_function(b_.getInt32Ty(), {b_.getPtrTy(), b_.getPtrTy()});
    function->addParamAttr(1, llvm::Attribute::NoAlias);
    c_.frame = function->getArg(0);
    c_.state = function->getArg(1);
    return function;
  }

  BasicBlock* returning(uint32_t value) {
    const Builder::InsertPointGuard restore(b_);
    b_.SetInsertPoint(c_.new_block());
    b_.CreateRet(b_.getInt32(value));
    return b_.GetInsertBlock();
  }

  BasicBlock* returning(Outcome outcome) { return returning(static_cast<uint32_t>(outcome)); }

  llvm::Function* emit_part(uint32_t part) {
    llvm::Function* function = begin_function();
    function->addParamAttr(1, llvm::Attribute::getWithAlignment(b_.getContext(), llvm::Align(64)));
    const uint32_t first = starts_[part];
    const uint32_t end = starts_[part + 1];
    std::map<uint32_t, BasicBlock*> tests;
    std::map<uint32_t, BasicBlock*> bodies;
    for (uint32_t number = first; number < end; ++number) {
      tests[number] = c_.new_block();
      bodies[number] = c_.new_block();
    }
    const auto test_of = [&](uint32_t number) {
      return tests.contains(number) ? tests[number] : returning(part_of(number));
    };
    const RegionExits exits{returning(kDeoptimised), returning(kAbandoned)};
    bool is_all_cold = true;
    b_.CreateBr(tests[first]);
    for (uint32_t number = first; number < end; ++number) {
      b_.SetInsertPoint(tests[number]);
      b_.CreateCondBr(b_.CreateIsNotNull(runnable_warps(c_, number)), bodies[number],
                      test_of(number + 1));
      b_.SetInsertPoint(bodies[number]);
      int64_t nothing = 0;
      const bool is_cold = is_cold_[number];
      emit_region(c_, services_, number, exits, is_cold ? nothing : budget_);
      is_all_cold = is_all_cold && is_cold;

      // Testing the region's own targets first keeps loops apart from the chain of all tests.
      const ir::IdSet targets = targets_of(c_.plan, regions_[number]);
      const bool is_alone = !c_.divergence.has_independent_warps() &&
                            c_.divergence[regions_[number].first].block.waiting.empty();
      if (!is_alone) {
        b_.CreateBr(test_of(std::min(number + 1, targets.empty() ? end : targets.front())));
        continue;
      }
      for (const uint32_t target : targets) {
        BasicBlock* otherwise = c_.new_block();
        b_.CreateCondBr(b_.CreateIsNotNull(runnable_warps(c_, target)),
                        bodies.contains(target) ? bodies[target] : test_of(target), otherwise);
        b_.SetInsertPoint(otherwise);
      }
      b_.CreateRet(b_.getInt32(part_count()));
    }
    if (is_all_cold) function->addFnAttr(kLightlyOptimised);
    return function;
  }

  Value* frame_field(size_t offset) { return c_.at(c_.frame, offset); }

  void poison_shared() {
    constexpr uint32_t kStep = 128;  // Shared memory comes in multiples of this.
    Value* size = c_.frame_constant(offsetof(Frame, shared_bytes), b_.getInt32Ty());
    Value* words = b_.CreateVectorSplat(
        kStep / 4, c_.frame_constant(offsetof(Frame, poison), b_.getInt32Ty()));
    llvm::AllocaInst* offset = c_.variable(b_.getInt64Ty());
    // Starting in the reserved part, of which only the first bytes must be zero, saves a test.
    b_.CreateStore(b_.getInt64(ir::kReservedSharedBytes - kStep), offset);
    BasicBlock* head = c_.begin_block();
    c_.store(words, c_.at(c_.frame_pointer(offsetof(Frame, shared)), c_.get(offset)),
             Memory::Shared);
    Value* next = c_.plus(c_.get(offset), kStep);
    b_.CreateStore(next, offset);
    c_.end_loop(b_.CreateICmpULT(next, b_.CreateZExt(size, b_.getInt64Ty())), head);
  }

  void start_block() {
    if (c_.request.options.shuffles) poison_shared();
    const auto all_warps = static_cast<uint32_t>(ir::low_mask(c_.plan.warps()));
    const uint32_t entry = c_.plan.regions().of(c_.plan.kernel().entry);
    c_.store(
        llvm::Constant::getNullValue(Context::vector_of(b_.getInt8Ty(), ir::kZeroedSharedBytes)),
        c_.frame_pointer(offsetof(Frame, shared)), Memory::Shared);
    c_.store_control(b_.getInt32(all_warps), StateLayout::pending(entry));
    for (uint32_t warp = 0; regions_[entry].keeps_lanes && warp < c_.plan.warps(); ++warp) {
      c_.store_control(b_.getInt32(c_.plan.all_threads()[warp]), c_.layout.lanes(entry) + 4 * warp);
    }
  }

  /// When no warp can run, the barrier that they are parked at is complete.
  void release_barrier(BasicBlock* restart) {
    BasicBlock* done = c_.new_block();
    c_.expect(b_.CreateIsNotNull(c_.load_control(StateLayout::kAnyParked)), done);
    const auto move = [&](uint32_t from, uint32_t to) {
      c_.store_control(c_.load_control(from), to);
      c_.store_control(b_.getInt32(0), from);
    };
    for (uint32_t number = 0; number < regions_.size(); ++number) {
      if (regions_[number].at_barrier) move(c_.layout.parked(number), StateLayout::pending(number));
    }
    move(StateLayout::kVotes, StateLayout::kLastVotes);
    c_.store_control(b_.getInt32(0), StateLayout::kAnyParked);
    b_.CreateBr(restart);
    b_.SetInsertPoint(done);
  }

  void run_block(const std::vector<llvm::Function*>& parts) {
    c_.store_control(c_.frame_constant(offsetof(Frame, spin_budget), b_.getInt32Ty()),
                     StateLayout::kSpinBudget);
    BasicBlock* restart = c_.begin_block();
    llvm::AllocaInst* next = c_.variable(b_.getInt32Ty());
    b_.CreateStore(b_.getInt32(0), next);
    std::vector<BasicBlock*> calls{c_.begin_block()};
    while (calls.size() < parts.size()) calls.push_back(c_.new_block());
    BasicBlock* choose = c_.new_block();
    for (uint32_t part = 0; part < parts.size(); ++part) {
      b_.SetInsertPoint(calls[part]);
      b_.CreateStore(b_.CreateCall(parts[part], {c_.frame, c_.state}), next);
      b_.CreateBr(choose);
    }
    b_.SetInsertPoint(choose);
    BasicBlock* done = c_.new_block();
    llvm::SwitchInst* choice = b_.CreateSwitch(c_.get(next), done);
    choice->addCase(b_.getInt32(kDeoptimised), returning(Outcome::Deoptimised));
    choice->addCase(b_.getInt32(kAbandoned), returning(Outcome::Ended));
    for (uint32_t part = 0; parts.size() > 1 && part < parts.size(); ++part)
      choice->addCase(b_.getInt32(part), calls[part]);
    b_.SetInsertPoint(done);
    if (c_.plan.has_resumable_waits())
      c_.expect(b_.CreateIsNull(c_.load_control(StateLayout::kWaiting)),
                returning(Outcome::Waiting));
    if (c_.divergence.has_independent_warps()) release_barrier(restart);
  }

  void emit_blocks(const std::vector<llvm::Function*>& parts) {
    BasicBlock* start = c_.new_block();
    BasicBlock* go_on = c_.new_block();
    b_.CreateCondBr(b_.CreateIsNull(c_.frame_constant(offsetof(Frame, resumes), b_.getInt32Ty())),
                    start, go_on);
    b_.SetInsertPoint(start);
    start_block();
    b_.CreateBr(go_on);
    b_.SetInsertPoint(go_on);
    run_block(parts);

    Value* carry = b_.getTrue();
    for (size_t axis = 0; axis < 3; ++axis) {
      Value* field = frame_field(offsetof(Frame, position) + 4 * axis);
      Value* next = b_.CreateAdd(c_.load(b_.getInt32Ty(), field, Memory::Frame),
                                 b_.CreateZExt(carry, b_.getInt32Ty()));
      carry = b_.CreateICmpEQ(next,
                              c_.frame_constant(offsetof(Frame, grid) + 4 * axis, b_.getInt32Ty()));
      c_.store(b_.CreateSelect(carry, b_.getInt32(0), next), field, Memory::Frame);
    }
    Value* field = frame_field(offsetof(Frame, index));
    Value* index = c_.plus(c_.load(b_.getInt64Ty(), field, Memory::Frame), 1);
    c_.store(index, field, Memory::Frame);
    BasicBlock* again = c_.new_block();
    b_.CreateCondBr(
        b_.CreateICmpULT(index, c_.frame_constant(offsetof(Frame, end), b_.getInt64Ty())), again,
        returning(Outcome::Ended));
    b_.SetInsertPoint(again);
    start_block();
    b_.CreateBr(go_on);
  }

  Context c_;
  Builder& b_;
  Services services_;
  const std::vector<ir::Region>& regions_;
  std::vector<uint32_t>
      starts_;  ///< The first region of each part, and then the number of regions.
  /// By region: whether it runs only once in a kernel that is large, and so is not worth much time.
  std::vector<bool> is_cold_;
  int64_t budget_ = kVersionBudget;
};

}  // namespace

bool is_large_kernel(const ir::Kernel& kernel) {
  constexpr size_t kMaxSmallInstructions = 2500;
  return kernel.instruction_count() > kMaxSmallInstructions;
}

ir::ThreadOrder emit_entry(const Request& request, const Target& target, llvm::Module& module) {
  return GridEmitter(request, target, module).run();
}

}  // namespace softwarp::engine::jit
