#include "ir/analysis/trip_counts.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/analysis/cost.h"
#include "ir/analysis/regions.h"
#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kMaxTrips = 32;
/// Any loop is peeled up to the first size. It may reach the second if its counter picks threads
/// or their addresses, as in a tree reduction, because the analysis then knows them exactly.
constexpr uint64_t kMaxPlainSize = 400;
constexpr uint64_t kMaxShapingSize = 2400;
constexpr uint64_t kMaxGrowth = 3200;
/// Each access to global memory keeps its check, so a loop over many of them stays a loop.
constexpr uint64_t kMaxGlobalAccesses = 40;
/// The most instructions that are followed in attempts to peel.
constexpr uint64_t kMaxAttempted = 200'000;

struct Known {
  std::optional<uint64_t> value{};
  bool per_thread = false;
  bool per_iteration = false;
};

/// Whether the offsets of the result would differ from one iteration to the next.
bool reshapes(Op op, const std::array<Known, 3>& x) {
  using enum Op;
  const auto mixes = [](const Known& a, const Known& b) { return a.per_thread && b.per_iteration; };
  const bool across = mixes(x[0], x[1]) || mixes(x[1], x[0]);
  if (op == Mul || op == Mad || op == Shl || op == MulWideU || op == MulWideS) return across;
  const bool is_linear =
      op == Move || op == Add || op == Sub || (op >= ZeroExtend && op <= LowWord);
  return !is_linear && (across || mixes(x[0], x[0]) || mixes(x[1], x[1]));
}

class Walker {
 public:
  Walker(const Kernel& kernel, const Assumptions& assumptions)
      : kernel_(kernel),
        assumptions_(assumptions),
        latches_(find_latches(kernel)),
        reached_(kernel.blocks.size()),
        known_(kernel.registers.size()) {}

  std::vector<BlockCopy> run() {
    reached_[kernel_.entry] = true;
    for (BlockId id = 0; id < kernel_.blocks.size();) id = visit(id);
    return std::move(copies_);
  }

 private:
  /// Visits a block, or the loop that it begins. Returns the block after that.
  BlockId visit(BlockId id) {
    const BlockId latch = latches_[id];
    if (latch == 0) {
      copy(id, false);
      return id + 1;
    }
    if (reached_[id] && peel(id, latch)) {
      for (BlockId inner = id; inner <= latch; ++inner) copies_.push_back({inner});
      return latch + 1;
    }
    forget_writes(id, latch);
    iterate(id, latch, false);
    forget_writes(id, latch);
    reached_[id] = false;
    return latch + 1;
  }

  void iterate(BlockId header, BlockId latch, bool peeled) {
    const BlockId outer = std::exchange(peeled_until_, peeled ? latch : 0);
    copy(header, false);
    for (BlockId id = header + 1; id < latch;) id = visit(id);
    copy(latch, peeled);
    peeled_until_ = outer;
  }

  bool peel(BlockId header, BlockId latch) {
    const size_t first_copy = copies_.size();
    const uint64_t size_before = size_;
    const uint64_t growth_before = growth_;
    const uint64_t waits_before = waits_;
    const uint64_t accesses_before = provable_accesses_;
    const uint64_t barriers_before = barriers_;
    const uint64_t global_before = global_accesses_;
    const bool outer_reshapes = std::exchange(reshapes_, false);
    ++depth_;
    const auto is_affordable = [&](uint64_t limit) {
      const uint64_t size = size_ - size_before;
      return size <= limit && growth_before + size <= kMaxGrowth && attempted_ <= kMaxAttempted &&
             waits_ == waits_before && global_accesses_ - global_before <= kMaxGlobalAccesses;
    };
    for (uint32_t trips = 0; reached_[header] && trips < kMaxTrips; ++trips) {
      if (!is_affordable(kMaxShapingSize)) break;
      iterate(header, latch, true);
    }
    --depth_;
    const bool spares_checks =
        provable_accesses_ != accesses_before && barriers_ == barriers_before;
    const bool peels = !reached_[header] && is_affordable(reshapes_       ? kMaxShapingSize
                                                          : spares_checks ? kMaxFunctionSize
                                                                          : kMaxPlainSize);
    reshapes_ = outer_reshapes || (peels && reshapes_);
    growth_ = growth_before + (peels ? size_ - size_before : 0);
    if (!peels) {
      copies_.resize(first_copy);
      size_ = size_before;
      global_accesses_ = global_before;
      reached_[header] = true;
    }
    return peels;
  }

  void forget_writes(BlockId first, BlockId last) {
    for (BlockId id = first; id <= last; ++id) {
      for (const Instruction& instruction : kernel_.blocks[id].instructions) {
        for (const Value result : instruction.results) known_[result.bits] = {};
      }
    }
  }

  void copy(BlockId id, bool leads_on) {
    const Block& block = kernel_.blocks[id];
    copies_.push_back({id, leads_on, peeled_until_});
    if (depth_ != 0) attempted_ += block.instructions.size();
    size_ += code_size(block);
    const Instruction& terminator = block.instructions.back();
    if (terminator.op == Op::Dispatch || block.instructions.front().op == Op::Poll) ++waits_;
    if (!reached_[id]) return;
    reached_[id] = false;
    for (const Instruction& instruction : block.instructions) execute(instruction);
    const std::optional<uint64_t> taken =
        terminator.op == Op::Branch ? read(terminator.operands[0]).value : std::nullopt;
    for (size_t i = 0; i < block.successors.size(); ++i) {
      if (!taken || (*taken != 0) == (i == 0)) reached_[block.successors[i]] = true;
    }
    // A call is taken to return.
    if (terminator.op == Op::Dispatch && id + 1 < reached_.size()) reached_[id + 1] = true;
  }

  [[nodiscard]] Known read(Value value) const {
    if (value.is_register) return known_[value.bits];
    return may_be_host_address(value.bits) ? Known{} : Known{value.bits};
  }

  [[nodiscard]] Known special(SpecialRegister which) const {
    using enum SpecialRegister;
    if (which <= ThreadZ || which == Lane || which == Warp) return {0, true};
    if (which == DynamicSharedBase) return {kernel_.dynamic_shared_base()};
    if (which > BlockSizeZ) return {};
    return {assumptions_.block.along(static_cast<size_t>(which) % 3)};
  }

  Known compute(const Instruction& instruction) {
    const LaneOpInfo info = lane_op_info(instruction.op, instruction.operands[0].type);
    std::array<Known, 3> x{Known{0}, Known{0}, Known{0}};
    std::ranges::transform(instruction.operands, x.begin(), [&](Value v) { return read(v); });
    if (info.uses_floats || !x[0].value || !x[1].value || !x[2].value) return {};
    reshapes_ = reshapes_ || reshapes(instruction.op, x);
    const bool counts =
        depth_ != 0 && std::ranges::count(instruction.operands, instruction.results[0]) != 0;
    const bool copies =
        depth_ != 0 && instruction.op == Op::Move && instruction.operands[0].is_register;
    return {info.evaluate(*x[0].value, *x[1].value, *x[2].value),
            std::ranges::any_of(x, &Known::per_thread),
            counts || copies || std::ranges::any_of(x, &Known::per_iteration)};
  }

  void execute(const Instruction& instruction) {
    if (is_access(instruction.op) && is_windowed(instruction.space)) {
      const Known address = read(instruction.operands[0]);
      if (address.value && address.per_iteration) ++provable_accesses_;
    }
    if (is_access(instruction.op) && instruction.space == Space::Global) ++global_accesses_;
    if (instruction.op == Op::BarrierSync) ++barriers_;
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      Known result;
      if (is_lane_op(instruction.op)) {
        result = compute(instruction);
      } else if (instruction.op == Op::Special) {
        result = special(static_cast<SpecialRegister>(instruction.immediate));
      } else if (instruction.op == Op::Load && !instruction.operands[0].is_register) {
        result = {assumptions_.loaded(instruction, instruction.operands[0].bits, i)};
      }
      known_[instruction.results[i].bits] = result;
    }
  }

  const Kernel& kernel_;
  const Assumptions& assumptions_;
  const std::vector<BlockId> latches_;
  std::vector<bool> reached_;  ///< Whether the thread may be waiting to run the block.
  std::vector<Known> known_;
  std::vector<BlockCopy> copies_;
  BlockId peeled_until_ = 0;
  uint32_t depth_ = 0;  ///< How many loops are being peeled.
  uint64_t size_ = 0;
  uint64_t growth_ = 0;
  uint64_t attempted_ = 0;
  uint64_t waits_ = 0;  ///< Counts calls and polls, with which no loop is peeled.
  uint64_t barriers_ = 0;
  uint64_t global_accesses_ = 0;
  /// Those to shared or local memory whose bounds checks peeling would remove.
  uint64_t provable_accesses_ = 0;
  bool reshapes_ = false;
};

}  // namespace

std::vector<BlockCopy> choose_copies(const Kernel& kernel, const Assumptions& assumptions) {
  return Walker(kernel, assumptions).run();
}

}  // namespace softwarp::ir
