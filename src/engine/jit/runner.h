#pragma once

#include <array>
#include <csetjmp>
#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <vector>

#include "engine/interpreter/block.h"
#include "engine/jit/abi.h"
#include "engine/jit/private_reductions.h"
#include "engine/jit/variant.h"
#include "engine/launch/grid.h"

namespace softwarp::engine::jit {

/// Runs machine code on one worker during one launch, and does what the code leaves to the
/// interpreter.
class Runner : private Frame {
 public:
  /// The variant must have an entry.
  Runner(const Grid& launched, const interpreter::Code& code, Variant& variant);

  /// Runs the blocks [next, last) in the memory of `block`, and advances `next`. Returns false if
  /// it stopped in the middle of one: `block` then holds that, for the interpreter to go on with.
  bool run(interpreter::Block& block, uint64_t& next, uint64_t last);
  /// Takes a block that has just been started, and suspends it. This is for blocks that need more
  /// than their memory: those of a cluster, or with asynchronous work.
  void take_started(interpreter::Block& block);
  /// Takes a paused block from the interpreter, if it is at a place where compiled code can start.
  bool take(interpreter::Block& block);
  /// After take(): runs the block. Returns false if the interpreter has it again.
  bool resume();

  /// Whether the code has put the block aside, because it waits for another. The interpreter does
  /// not have such a block.
  [[nodiscard]] bool is_suspended(interpreter::Block& block) const {
    const auto found = residents_.find(&block);
    return found != residents_.end() && found->second.is_suspended;
  }
  /// Runs a suspended block. Returns false if it is suspended again, or the interpreter has it.
  bool wake(interpreter::Block& block);

  /// The spin budget starts large enough for a loop that has an atomic but does not really wait. It
  /// shrinks while loops are found to wait.
  void adapt_spin_budget(bool waited);
  void restore_spin_budget();
  /// Under --shuffle, this precedes each entry into the code. Warps run from `first` on.
  void shuffle(uint32_t first);
  [[nodiscard]] Variant& variant() const { return variant_; }

 private:
  /// Calls `work(warp, step)`, with `lanes` active.
  template <class Work>
  static void call_back(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes, Work work);
  static void interpret_step(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes);
  static void access_memory(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes,
                            uint32_t site, AccessBuffer* buffer);
  static void stop_lanes(Frame* frame, uint32_t warp, uint32_t block, uint32_t lanes);

  void use_memory_of(interpreter::Block& block);
  /// Sets the frame up to go on with a block that has started.
  void adopt(interpreter::Block& block);
  void prepare_block();
  /// Returns false if the block has not ended.
  bool execute();
  /// Enters the code again and again, while its waiting warps get anywhere.
  Outcome run_rounds();
  [[noreturn]] void report_fault();
  /// Points a site at what an access is about to use.
  void update_site(const interpreter::Step* step, const interpreter::Warp& warp, uint32_t site);
  void forget_sites();
  /// What the code returns, or Ended after a fault.
  Outcome enter();

  Variant& variant_;
  Entry entry_;
  const interpreter::Step* steps_;
  interpreter::Warp* warps_ = nullptr;  ///< Those of `block_`.
  CodeInfo info_{};
  std::byte* state_;
  std::optional<PrivateReductions> reductions_;
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };
  static std::byte* workspace(size_t bytes);
  /// A block that may be suspended has a state of its own.
  struct Resident {
    std::vector<CacheLine> state;
    bool is_suspended = false;
    bool has_started = true;
    /// How often it has been suspended since anything in its cluster last changed.
    uint32_t suspensions = 0;
    uint64_t changes_seen = 0;
  };
  std::map<interpreter::Block*, Resident> residents_;
  Resident* resident_ = nullptr;  ///< That of `block_`, if it has one.
  const bool is_asynchronous_;
  const bool may_suspend_;
  interpreter::Block* block_ = nullptr;
  uint64_t prepared_ = ~uint64_t{0};  ///< The block that `block_` was last set up for.
  /// Where the lanes of the warp that has deoptimised are. No lane is in two places.
  std::array<Handover::Place, ir::kWarpSize> stopped_{};
  uint32_t stopped_count_ = 0;
  /// An exception cannot unwind through compiled code, so it is caught, and longjmp returns to
  /// enter().
  std::jmp_buf escape_{};
  std::exception_ptr fault_;
};

}  // namespace softwarp::engine::jit
