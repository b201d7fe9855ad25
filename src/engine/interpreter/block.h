#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/interpreter/warp.h"
#include "engine/pool/scratch.h"

namespace softwarp::engine::interpreter {

/// Compiled code may read this far beyond either end of shared memory, and write back what it read.
inline constexpr uint32_t kSharedPadding = 1024;

/// The warps, barriers and memory of one thread block. A worker reuses it for block after block.
class Block {
 public:
  Block(const Grid& grid, const Code& code, RegionCache& regions);

  /// Resets this object for the given block. No lane is runnable yet.
  void prepare(uint64_t index, Dim3 position);
  /// Makes `lanes` of a prepared block runnable at `step`.
  void make_runnable(Warp& warp, const Step* step, Mask lanes);
  /// Puts every thread of a block at the kernel's entry.
  void start(uint64_t index, Dim3 position);
  /// True when the block has ended; false when it has paused, or is waiting for something outside
  /// itself.
  bool run();
  /// As run(), but it also pauses when a warp is about to run `step`, or after some time.
  bool run_until(const Step* step);
  /// Completes a block in which all threads have exited.
  void finish();
  /// Whether each warp is ready to run, or is wholly at __syncthreads(), or has exited.
  [[nodiscard]] bool is_settled() const;
  /// Ends a settled block's lanes here, because they go on in compiled code.
  void withdraw();

  /// For compiled code: a whole warp is at a named barrier. Returns whether it may go on. If not,
  /// it must ask again. Only the interpreter deals with a barrier that cannot complete.
  bool pass_barrier(const Warp& warp, const Step* step);
  /// Before a block changes tiers: takes back the arrivals of the warps that wait at named
  /// barriers, which will arrive again. Returns the warps that pass_barrier() has yet to let go on.
  uint32_t rewind_named_barriers();

  // For --shuffle. start() does the first itself.
  /// Draws the order of the warps, and poisons local memory, for the blocks from `index` on.
  void shuffle(uint64_t index);
  [[nodiscard]] uint32_t first_warp() const { return warp_order_.front(); }
  /// How many steps it has run since the last call.
  uint64_t take_step_count() { return std::exchange(step_count_, 0); }

  [[nodiscard]] BlockState& state() { return state_; }
  [[nodiscard]] Warp& warp(uint32_t number) { return warps_[number]; }

 private:
  using WarpSet = uint32_t;

  struct Barrier {
    WarpSet waiting = 0;
    uint32_t arrived = 0;   ///< A count of warps, including those of bar.arrive.
    uint32_t expected = 0;  ///< A count of warps, or 0 for all.
    uint32_t votes = 0;

    [[nodiscard]] bool is_complete(WarpSet live) const {
      return waiting == live || (expected != 0 && arrived >= expected);
    }
  };

  [[nodiscard]] uint32_t next_in_round() const;
  /// As Warp::run(), but it counts steps and heeds `breakpoint_`.
  void step_through(Warp& warp);
  /// Handles a warp that has stopped: it has exited, reached a barrier or yielded. True if it
  /// yielded.
  bool handle_stop(Warp& warp);
  void arrive(Warp& warp);
  void release_if_complete(Barrier& barrier);
  void resume(Warp& warp, uint32_t votes);
  [[noreturn]] void report_deadlock() const;

  Scratch memory_;
  BlockState state_;
  std::vector<Warp> warps_;
  WarpSet live_ = 0;
  WarpSet runnable_ = 0;
  WarpSet released_ = 0;  ///< From a named barrier, in compiled code.
  WarpSet round_ = 0;     ///< Those that have yet to run in this round, which a pause interrupts.
  std::array<Barrier, 16> barriers_{};
  uint32_t barriers_in_use_ = 0;  ///< One past the highest.
  std::array<uint8_t, 32> warp_order_{};
  uint64_t step_count_ = 0;
  const Step* breakpoint_ = nullptr;
};

}  // namespace softwarp::engine::interpreter
