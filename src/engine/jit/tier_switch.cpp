#include "engine/jit/tier_switch.h"

#include <algorithm>
#include <utility>

namespace softwarp::engine::jit {
namespace {

/// Without code, a block pauses this often to count its time.
constexpr uint64_t kJumpsPerPause = 1024;
/// After deoptimising, the interpreter runs long enough to find out whether a loop really waits.
constexpr uint64_t kJumpsToObserve = 64;
/// A pause restarts the interpreter's count of rounds, so a spin loop that changes memory would
/// never let another block run. Its turn ends after this many pauses in which it has yielded.
constexpr uint64_t kYieldsPerTurn = 8;
constexpr uint64_t kMaxBackOff = 1 << 12;
constexpr uint64_t kLongLoopNanoseconds = 5'000'000;
constexpr uint64_t kNanosecondsPerStep = 8;

}  // namespace

bool TierSwitch::has_code() {
  for (Variant* variant : {variants_.specialised, variants_.general}) {
    if (!runner_ && variant != nullptr && variant->entry() != nullptr)
      runner_.emplace(grid_, code_, *variant);
  }
  return runner_.has_value();
}

void TierSwitch::add_time(uint64_t nanoseconds, bool in_long_loop) const {
  for (Variant* variant : {variants_.specialised, variants_.general}) {
    if (variant == nullptr) continue;
    if (grid_.shuffle && !variants_.is_cold()) return;
    if (runner_ && variant == &runner_->variant()) return;
    variant->add_time(nanoseconds, in_long_loop);
  }
}

/// The first block to end stands for the whole grid, so that a large launch does not have to go on
/// with one worker until it has proved hot.
uint64_t TierSwitch::count_time(interpreter::Block& block, bool ended) {
  const uint64_t time = block.take_step_count() * kNanosecondsPerStep;
  if (advance_) {
    const uint64_t covered = std::min(time, *advance_);
    *advance_ -= covered;
    return time - covered;
  }
  counted_ += time;
  if (!ended) return time;
  // In a grid that waits, many blocks may have run by now.
  const uint64_t each = std::min(counted_ / std::max<uint64_t>(started_, 1), kLongLoopNanoseconds);
  advance_ = each * std::min<uint64_t>(grid_.launch.grid.volume() - started_, UINT32_MAX);
  return time + *advance_;
}

void TierSwitch::forget_history() {
  back_off_ = stalls_ = 0;
  if (runner_) runner_->restore_spin_budget();
}

/// Rotated warps slow a streaming kernel by half. If there is no sign that they share memory, only
/// the first block of each run has them.
bool TierSwitch::start_shuffled(interpreter::Block& block, uint64_t& next, uint64_t last) {
  block.shuffle(next);
  runner_->shuffle(block.first_warp());
  const bool may_share = grid_.shuffle->is_serial || grid_.shared_bytes > ir::kReservedSharedBytes;
  if (!runner_->run(block, next, may_share ? last : next + 1)) return false;
  runner_->shuffle(0);
  return next == last || runner_->run(block, next, last);
}

template <class Run>
bool TierSwitch::run_compiled(Run run) {
  const bool is_best = grid_.shuffle || variants_.specialised == nullptr ||
                       variants_.specialised == &runner_->variant();
  const uint64_t start = is_best ? 0 : monotonic_time();
  const bool ended = run();
  if (!is_best) add_time(monotonic_time() - start, false);
  if (ended) runner_->adapt_spin_budget(false);
  return ended;
}

bool TierSwitch::start(interpreter::Cluster& cluster, uint64_t& next, uint64_t last) {
  const bool is_compiled = has_code();
  if (is_compiled && !code_.is_asynchronous() && cluster.blocks().size() == 1) {
    if (grid_.shuffle) return start_shuffled(cluster.first(), next, last);
    return run_compiled([&] { return runner_->run(cluster.first(), next, last); });
  }
  cluster.start(next++);
  started_ += cluster.blocks().size();
  for (interpreter::Block& block : cluster.blocks()) {
    if (is_compiled) runner_->take_started(block);
  }
  return false;
}

/// Moving a block costs about as much as interpreting a few hundred instructions of each warp. If
/// compiled code gives it back sooner, the next attempts are fewer.
bool TierSwitch::try_compiled(interpreter::Block& block) {
  const uint64_t start = monotonic_time();
  bool has_paid = false;
  bool ended = false;
  if (runner_->take(block)) {
    const uint64_t taken = monotonic_time();
    ended = runner_->resume();
    has_paid = ended || runner_->is_suspended(block) ||
               (!grid_.shuffle && monotonic_time() - taken > taken - start);
  }
  back_off_ = has_paid ? 0 : std::min(2 * back_off_ + 1, kMaxBackOff);
  stalls_ = 0;
  return ended;
}

bool TierSwitch::run(interpreter::Cluster& cluster) {
  return cluster.run([this](interpreter::Block& block) { return run_block(block); });
}

bool TierSwitch::run_block(interpreter::Block& block) {
  if (variants_.specialised == nullptr && variants_.general == nullptr) return block.run();
  interpreter::Pausing& pausing = block.state().pausing;
  for (uint64_t since_barrier = 0, yields = 0;;) {
    const bool can_enter = runner_.has_value();
    if (can_enter && grid_.shuffle) runner_->shuffle(block.first_warp());
    if (can_enter && runner_->is_suspended(block)) {
      if (run_compiled([&] { return runner_->wake(block); })) return true;
      if (runner_->is_suspended(block)) return false;
    }
    pausing = can_enter ? interpreter::Pausing{kJumpsToObserve + back_off_, 1 + back_off_,
                                               &runner_->variant().handover().loop_entries()}
                        : interpreter::Pausing{kJumpsPerPause};
    const uint64_t start = monotonic_time();
    const bool ended = block.run();
    const uint64_t time = grid_.shuffle ? count_time(block, ended) : monotonic_time() - start;
    // In a block of one warp, compiled code has no entries at barriers.
    const bool passed_barrier = pausing.barriers != UINT64_MAX && grid_.warps_per_block > 1;
    since_barrier = passed_barrier || !pausing.paused ? 0 : since_barrier + time;
    add_time(time, since_barrier >= kLongLoopNanoseconds);
    if (can_enter) runner_->adapt_spin_budget(pausing.yielded);
    // Warps that have yielded are where compiled code would have them wait.
    const bool is_chance =
        std::exchange(pausing.paused, false) ||
        (!ended && code_.is_asynchronous() && ++stalls_ > kJumpsToObserve + back_off_);
    if (!is_chance) return ended;
    const bool has_yielded = pausing.yielded;
    if (can_enter && try_compiled(block)) return true;
    if (!can_enter) stalls_ = 0;
    has_code();
    if (has_yielded && ++yields == kYieldsPerTurn) return false;
  }
}

}  // namespace softwarp::engine::jit
