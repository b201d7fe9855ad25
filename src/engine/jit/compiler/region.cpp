#include "engine/jit/compiler/region.h"

#include <algorithm>
#include <set>
#include <vector>

#include "engine/jit/compiler/guard.h"
#include "engine/jit/compiler/warp.h"
#include "ir/analysis/cost.h"

namespace softwarp::engine::jit {
namespace {

/// Unrolling is for regions in which many warps are idle, as in the steps of a tree reduction, and
/// for those whose rows do not divide warps, where it turns lookups in tables into fixed shuffles.
constexpr int64_t kMaxUnrolledSize = 400;
constexpr int64_t kMaxIrregularSize = 1000;
constexpr int64_t kMaxInteriorSize = 1000;

class RegionEmitter {
 public:
  RegionEmitter(Context& context, Services& services, uint32_t number, const RegionExits& exits)
      : c_(context),
        b_(context.b),
        services_(services),
        number_(number),
        region_(context.plan.regions().all()[number]),
        outer_exits_(exits),
        is_whole_(has_whole_block(context.plan, region_)) {}

  void emit(int64_t& budget) {
    const auto all_warps = static_cast<uint32_t>(ir::low_mask(c_.plan.warps()));
    pending_ = is_whole_ ? b_.getInt32(all_warps) : runnable_warps(c_, number_);
    c_.store_control(c_.plan.has_resumable_waits()
                         ? b_.CreateXor(c_.load_control(StateLayout::pending(number_)), pending_)
                         : b_.getInt32(0),
                     StateLayout::pending(number_));
    if (region_.at_barrier && !c_.divergence.has_independent_warps() &&
        !c_.plan.kernel().blocks[region_.first].instructions.front().results.empty()) {
      c_.store_control(c_.load_control(StateLayout::kVotes), StateLayout::kLastVotes);
      c_.store_control(b_.getInt32(0), StateLayout::kVotes);
    }
    prepare_exits();
    const auto idle = std::ranges::count(c_.divergence[region_.first].threads, 0U);
    if (c_.request.options.shuffles && ir::kMaxWarps - idle > 1) {
      this_pass_ = c_.variable(b_.getInt32Ty());
      second_pass_ = c_.variable(b_.getInt32Ty());
    }
    Value* first = b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, pending_, b_.getTrue());
    Value* homes = c_.homes_of(first);

    c_.preheader = c_.begin_block();
    llvm::Instruction* placeholder = b_.CreateUnreachable();
    Registers registers(c_, region_, homes);
    const int64_t size = choose_unrolling(budget);
    BasicBlock* after = c_.new_block();
    Guard assumptions(c_);
    const auto emit_version = [&](bool interior) {
      BasicBlock* start = c_.new_block();
      b_.SetInsertPoint(start);
      c_.guard = interior ? &assumptions : nullptr;
      emit_warps(registers);
      b_.CreateBr(after);
      return start;
    };
    BasicBlock* interior = emit_version(size <= std::min(budget, kMaxInteriorSize));
    Value* guard = assumptions.finish();
    c_.guard = nullptr;
    BasicBlock* general = interior;
    if (guard != b_.getTrue()) {
      budget -= size;
      general = emit_version(false);
    }
    b_.SetInsertPoint(placeholder);
    b_.CreateCondBr(guard, interior, general);
    placeholder->eraseFromParent();
    c_.preheader = nullptr;

    emit_deoptimisation();
    b_.SetInsertPoint(after);
    record_arrivals(c_.divergence.has_independent_warps());
  }

 private:
  void prepare_exits() {
    const ir::IdSet targets = targets_of(c_.plan, region_);
    bool all_go_on = targets.size() == 1 && !starts_with_wait(c_.plan, region_);
    for (ir::BlockId id = region_.first; id <= region_.last; ++id) {
      const ir::Divergence::BlockFacts& facts = c_.divergence[id];
      const auto may_stop = [&](ir::BlockId next) { return c_.plan.may_deoptimise(next); };
      if (facts.reached &&
          (facts.exits() || may_stop(id) || std::ranges::any_of(facts.targets, may_stop)))
        all_go_on = false;
    }
    for (const uint32_t target : targets) {
      llvm::AllocaInst* warps = all_go_on ? nullptr : c_.variable(b_.getInt32Ty());
      if (warps != nullptr) b_.CreateStore(b_.getInt32(0), warps);
      exits_.arrivals[target] = warps;
    }
    exits_.stopped_warp = c_.variable(b_.getInt32Ty());
    exits_.deoptimised = c_.new_block();
    exits_.abandoned = outer_exits_.abandoned;
  }

  /// Returns the size of one version.
  int64_t choose_unrolling(int64_t& budget) {
    int64_t size = 0;
    bool has_loop = false;
    bool has_idle_warps = false;
    bool is_irregular = false;
    for (ir::BlockId id = region_.first; id <= region_.last; ++id) {
      const ir::Divergence::BlockFacts& facts = c_.divergence[id];
      if (!facts.reached) continue;
      const auto busy =
          static_cast<uint32_t>(ir::kMaxWarps - std::ranges::count(facts.threads, 0U));
      has_idle_warps = has_idle_warps || busy < c_.plan.warps();
      has_loop = has_loop || (!facts.targets.empty() && facts.targets.front() <= id &&
                              !c_.plan.regions().leaves(id, facts.targets.front()));
      size += int64_t{busy} * emitted_size(id);
      is_irregular = is_irregular || has_irregular_address(id);
    }
    const int64_t limit = is_irregular                  ? kMaxIrregularSize
                          : has_idle_warps && !has_loop ? kMaxUnrolledSize
                                                        : 0;
    unrolls_ = c_.plan.warps() == 1 || (size <= std::min(limit, budget) && budget > 0);
    if (!unrolls_ || c_.plan.warps() == 1) return region_.size;
    budget -= size;
    return size;
  }

  /// Whether the block uses an address whose lanes lie differently in each warp.
  [[nodiscard]] bool has_irregular_address(ir::BlockId id) const {
    const ir::ThreadSet& threads = c_.divergence[id].threads;
    std::vector<uint32_t> warps;
    for (uint32_t warp = 0; warp < c_.plan.warps(); ++warp) {
      if (threads[warp] != 0) warps.push_back(warp);
    }
    std::set<const ir::ThreadTable*> tables;
    for (const ir::Instruction& instruction : c_.plan.kernel().blocks[id].instructions) {
      if (ir::is_access(instruction.op) && instruction.op != ir::Op::Atomic &&
          instruction.operands[0].is_register)
        tables.insert(c_.divergence.shape(instruction.operands[0].bits).offsets);
    }
    return std::ranges::any_of(tables, [&](const ir::ThreadTable* table) {
      return !LanePattern(table, threads, warps).is_regular();
    });
  }

  /// Constants and control flow leave no code, once the warp is known.
  [[nodiscard]] uint32_t emitted_size(ir::BlockId id) const {
    uint32_t size = 0;
    const ir::Inference* result = c_.divergence[id].results.data();
    for (const ir::Instruction& instruction : c_.plan.kernel().blocks[id].instructions) {
      const bool is_free =
          instruction.results.empty()
              ? ir::is_terminator(instruction.op) || ir::is_syncthreads(instruction)
              : result->shape.scope <= ir::Shape::Scope::Block;
      size += is_free ? 0 : ir::code_size(instruction);
      result += instruction.results.size();
    }
    return size;
  }

  /// Under --shuffle, the warps from Frame::first_warp on run first, and then those before it. Any
  /// other permutation would defeat the CPU's prefetchers.
  void emit_warps(Registers& registers) {
    if (second_pass_ == nullptr) return emit_pass(registers, pending_);
    Value* late = b_.CreateShl(b_.getInt32(~0U),
                               c_.frame_constant(offsetof(Frame, first_warp), b_.getInt32Ty()));
    Value* warps = b_.CreateAnd(pending_, late);
    warps = b_.CreateSelect(b_.CreateIsNull(warps), pending_, warps);
    b_.CreateStore(warps, this_pass_);
    b_.CreateStore(b_.CreateXor(pending_, warps), second_pass_);
    BasicBlock* head = c_.begin_block();
    emit_pass(registers, c_.get(this_pass_));
    Value* rest = c_.get(second_pass_);
    b_.CreateStore(rest, this_pass_);
    b_.CreateStore(b_.getInt32(0), second_pass_);
    c_.end_loop(b_.CreateIsNotNull(rest), head);
  }

  /// Gives each of `warps` its turn, in increasing order.
  void emit_pass(Registers& registers, Value* warps) {
    const auto turn = [&](Value* warp) {
      c_.warp = warp;
      WarpEmitter(c_, services_, region_, registers, exits_).emit();
      return Values();
    };
    // Within a pass, the warps of a whole block are consecutive.
    const auto count_up = [&](uint64_t size, uint64_t per_warp, auto body) {
      Value* begin = b_.getInt64(0);
      Value* end = b_.getInt64(size);
      if (second_pass_ != nullptr) {
        Value* wide = b_.CreateZExt(warps, b_.getInt64Ty());
        const auto zeros = [&](llvm::Intrinsic::ID side) {
          return b_.CreateBinaryIntrinsic(side, wide, b_.getTrue());
        };
        Value* last = b_.CreateSub(b_.getInt64(64), zeros(llvm::Intrinsic::ctlz));
        begin = b_.CreateMul(zeros(llvm::Intrinsic::cttz), b_.getInt64(per_warp));
        end = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, end,
                                       b_.CreateMul(last, b_.getInt64(per_warp)));
      }
      llvm::AllocaInst* counter = c_.variable(b_.getInt64Ty());
      b_.CreateStore(begin, counter);
      BasicBlock* head = c_.begin_block();
      Value* index = c_.get(counter);
      body(b_.CreateTrunc(index, b_.getInt32Ty(), "", true, true));
      Value* next = b_.CreateAdd(index, b_.getInt64(1), "", true, true);
      b_.CreateStore(next, counter);
      c_.end_loop(b_.CreateICmpULT(next, end), head);
    };
    if (c_.plan.thread_order().is_serial != 0) {
      count_up(c_.plan.assumptions().block.volume(), kWarpSize, [&](Value* thread) {
        c_.thread = thread;
        turn(b_.CreateUDiv(thread, b_.getInt32(kWarpSize)));
      });
    } else if (unrolls_) {
      for (uint32_t warp = 0; warp < c_.plan.warps(); ++warp) {
        if (c_.divergence[region_.first].threads[warp] == 0) continue;
        c_.if_else(
            b_.CreateIsNotNull(b_.CreateAnd(warps, 1U << warp)), Context::BranchHint::None,
            [&] { return turn(b_.getInt32(warp)); }, [] { return Values(); });
      }
    } else if (is_whole_) {
      count_up(c_.plan.warps(), 1, turn);
    } else {
      c_.for_each_bit(warps, [&](Value* warp) { turn(warp); });
    }
  }

  /// With `parks`, warps that have reached a barrier wait until no other warp can run.
  void record_arrivals(bool parks) {
    for (const auto& [target, variable] : exits_.arrivals) {
      Value* warps = variable != nullptr ? c_.get(variable) : pending_;
      const auto add_to = [&](uint32_t offset) {
        c_.store_control(b_.CreateOr(c_.load_control(offset), warps), offset);
      };
      if (parks && c_.plan.regions().all()[target].at_barrier) {
        add_to(c_.layout.parked(target));
        add_to(StateLayout::kAnyParked);
      } else {
        add_to(StateLayout::pending(target));
      }
    }
  }

  void emit_deoptimisation() {
    b_.SetInsertPoint(exits_.deoptimised);
    Value* later = b_.CreateShl(b_.getInt32(~1U), c_.get(exits_.stopped_warp));
    Value* left = second_pass_ == nullptr
                      ? b_.CreateAnd(pending_, later)
                      : b_.CreateOr(b_.CreateAnd(c_.get(this_pass_), later), c_.get(second_pass_));
    const uint32_t word = StateLayout::pending(number_);
    c_.store_control(b_.CreateOr(c_.load_control(word), left), word);
    record_arrivals(true);
    b_.CreateBr(outer_exits_.deoptimised);
  }

  Context& c_;
  Builder& b_;
  Services& services_;
  const uint32_t number_;
  const ir::Region& region_;
  const RegionExits& outer_exits_;
  const bool is_whole_;
  bool unrolls_ = false;
  Value* pending_ = nullptr;
  /// Sets of warps. Null unless they are shuffled.
  llvm::AllocaInst* this_pass_ = nullptr;
  llvm::AllocaInst* second_pass_ = nullptr;
  WarpEmitter::Exits exits_{};
};

}  // namespace

bool starts_with_wait(const ir::Plan& plan, const ir::Region& region) {
  return ir::is_resumable_wait(plan.kernel().blocks[region.first].instructions.front());
}

Value* runnable_warps(Context& c, uint32_t number) {
  Value* pending = c.load_control(StateLayout::pending(number));
  if (!c.plan.has_resumable_waits()) return pending;
  return c.b.CreateAnd(pending, c.b.CreateNot(c.load_control(StateLayout::kWaiting)));
}

ir::IdSet targets_of(const ir::Plan& plan, const ir::Region& region) {
  ir::IdSet targets;
  if (starts_with_wait(plan, region)) targets = {plan.regions().of(region.first)};
  for (ir::BlockId id = region.first; id <= region.last; ++id) {
    for (const ir::BlockId next : plan.divergence()[id].targets) {
      if (plan.regions().leaves(id, next))
        targets = ir::union_of(targets, {plan.regions().of(next)});
    }
  }
  return targets;
}

bool has_whole_block(const ir::Plan& plan, const ir::Region& region) {
  const ir::Divergence& divergence = plan.divergence();
  return plan.warps() == 1 ||
         (!divergence.has_independent_warps() && divergence[region.first].block.has_all());
}

void emit_region(Context& c, Services& services, uint32_t number, const RegionExits& exits,
                 int64_t& budget) {
  RegionEmitter(c, services, number, exits).emit(budget);
}

}  // namespace softwarp::engine::jit
