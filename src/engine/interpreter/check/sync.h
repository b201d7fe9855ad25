#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "engine/interpreter/check/findings.h"

namespace softwarp::engine::interpreter {

/// Finds barriers and warp operations that not all named threads reach.
///
/// A thread that has exited does not block a barrier, and returning early is legal. It is an error
/// if the thread bypassed the barrier instead, which shows in its having stored to memory in the
/// code after it.
class SyncChecker {
 public:
  SyncChecker(const BlockState& block, Findings& findings);

  void start();
  void stored(const Warp& warp, const Step* step);
  /// The warps in `waiting` are about to leave a barrier for all threads.
  void check_barrier(uint32_t waiting);
  /// `present` are the lanes that have reached this warp operation, or another with the same opcode
  /// and mask.
  void check_collective(const Warp& warp, LaneGroup group, Mask present);

 private:
  [[nodiscard]] Mask exited(const Warp& warp) const;
  /// Of `lanes`, those whose last store follows `step`.
  [[nodiscard]] Mask bypassed(const Warp& warp, Mask lanes, const Step* step);

  const BlockState& block_;
  Findings& findings_;
  /// By warp: the step of each lane's latest store since the last barrier, or 0.
  std::vector<std::array<uint32_t, kWarpSize>> stores_;
  std::map<const Step*, std::vector<bool>> followers_;
};

}  // namespace softwarp::engine::interpreter
