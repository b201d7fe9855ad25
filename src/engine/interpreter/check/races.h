#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

/// A happens-before race detector for a block's shared memory, with vector clocks by warp.
///
/// A logical clock advances at each synchronisation. An earlier access happens before a thread's
/// current one if it precedes the last barrier of the whole block (the epoch), or if it is older
/// than the entry for its warp in the vector clock of the thread's warp.
class RaceDetector {
 public:
  /// The synchronisation objects are barriers 0 to 15, and this one for all atomic and ordered
  /// accesses.
  static constexpr uint32_t kThroughMemory = 16;

  RaceDetector(const BlockState& block, Findings& findings);

  void check(const WarpAccess<uint32_t>& access);

  /// Starts a new epoch: every access so far happens before every later one.
  void synchronize_block();
  /// `lanes` have synchronised with the lanes in their member masks.
  void synchronize_lanes(const Warp& warp, Mask lanes, const Mask* members);
  /// Everything that `warp` has done or acquired happens before a later acquire() of the object.
  void release(uint32_t warp, uint32_t sync_object);
  void acquire(uint32_t warp, uint32_t sync_object);

 private:
  using Clocks = std::array<uint32_t, kWarpSize>;

  struct Record {
    uint32_t time;
    uint32_t who;  ///< From the low bits up: the thread, the ordered flag, the step.
  };
  /// Shadow memory. Two readers are enough, since a later writer can be at most one of them.
  struct ShadowCell {
    Record write;
    Record first_read;
    Record other_read;
  };
  struct Read {
    Read(const WarpAccess<uint32_t>& made, uint32_t when) : access(made), time(when) {}

    WarpAccess<uint32_t> access;
    uint32_t time;
  };

  void record_buffered_reads();
  template <bool Writes, bool Checks>
  void record(const WarpAccess<uint32_t>& access, uint32_t time);
  void compare(const WarpAccess<uint32_t>& access, uint32_t lane, Record earlier, bool was_write);
  [[nodiscard]] bool stores_what_is_there(const WarpAccess<uint32_t>& access, uint32_t lane,
                                          Record earlier) const;

  const BlockState& block_;
  Findings& findings_;
  uint32_t cell_shift_;  ///< A cell is as wide as the kernel's narrowest access, up to a word.
  std::vector<ShadowCell> cells_;
  uint32_t now_ = 1;
  uint32_t epoch_ = 1;
  /// Reads cannot race until the epoch's first write, so until then they are only buffered. Most
  /// are dropped at the next barrier.
  bool written_ = false;
  std::vector<Read> buffered_reads_;
  std::array<Clocks, kWarpSize> warp_clocks_{};
  std::array<Clocks, kThroughMemory + 1> object_clocks_{};
  std::vector<Clocks> lane_clocks_;  ///< For each thread, its last sync with each lane of its warp.
};

}  // namespace softwarp::engine::interpreter
