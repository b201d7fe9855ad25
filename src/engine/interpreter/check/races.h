#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

/// Finds two accesses to a block's shared memory, one of them a write, that nothing orders.
///
/// Time advances at each synchronisation. An access is in a thread's past if it is older than the
/// last barrier of the whole block, or than what that thread's warp knows of the other's.
class Races {
 public:
  /// Threads meet at barriers 0 to 15, or through memory.
  static constexpr uint32_t kThroughMemory = 16;

  Races(const BlockState& block, Findings& findings);

  void touch(const Touch<uint32_t>& touch);

  /// All that has happened is in every thread's past.
  void synchronize_block();
  /// `lanes` have met the other lanes in their `members`.
  void synchronize_lanes(const Warp& warp, Mask lanes, const Mask* members);
  /// What `warp` has done and knows is in the past of those who later acquire `meeting`.
  void release(uint32_t warp, uint32_t meeting);
  void acquire(uint32_t warp, uint32_t meeting);

 private:
  using Clocks = std::array<uint32_t, kWarpSize>;

  struct Record {
    uint32_t time;
    uint32_t who;  ///< The thread, whether it was ordered, and above those the step.
  };
  /// Two readers are enough: a writer is at most one of them.
  struct Cell {
    Record write;
    Record first_read;
    Record other_read;
  };
  struct Read {
    Read(const Touch<uint32_t>& made, uint32_t when) : touch(made), time(when) {}

    Touch<uint32_t> touch;
    uint32_t time;
  };

  void record_waiting_reads();
  template <bool Writes, bool Checks>
  void record(const Touch<uint32_t>& touch, uint32_t time);
  void compare(const Touch<uint32_t>& touch, uint32_t lane, Record earlier, bool was_write);
  [[nodiscard]] bool stores_what_is_there(const Touch<uint32_t>& touch, uint32_t lane,
                                          Record earlier) const;

  const BlockState& block_;
  Findings& findings_;
  uint32_t cell_shift_;  ///< A cell is as wide as the kernel's narrowest access, up to a word.
  std::vector<Cell> cells_;
  uint32_t now_ = 1;
  uint32_t epoch_ = 1;
  /// Until something is written, reads only wait here. Most are dropped at the next barrier.
  bool written_ = false;
  std::vector<Read> waiting_;
  std::array<Clocks, kWarpSize> known_{};
  std::array<Clocks, kThroughMemory + 1> meetings_{};
  std::vector<Clocks> met_;  ///< For each thread, when it last met each lane of its warp.
};

}  // namespace softwarp::engine::interpreter
