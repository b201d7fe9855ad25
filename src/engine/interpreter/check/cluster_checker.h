#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/interpreter/check/global_races.h"
#include "engine/interpreter/check/races.h"
#include "engine/interpreter/check/thread_clocks.h"

namespace softwarp::engine::interpreter {

/// What the checkers of a cluster's blocks share: the order of its threads, and its races.
class ClusterChecker {
 public:
  explicit ClusterChecker(const BlockState& first);

  void start(const BlockState& first);
  void synchronize_block(const BlockState& block);
  void fence(const Warp& warp, const ir::Instruction& fence);

  /// A strong access at generic addresses. It releases before it runs, and acquires afterwards.
  void release(const Warp& warp, const ir::Instruction& access);
  void before_strong(const WarpAccess<uint64_t>& access);
  void after_strong(const WarpAccess<uint64_t>& access);

  /// Whether the warp is the first of its warpgroup to issue its next wgmma.
  [[nodiscard]] bool leads_wgmma(const Warp& warp);

 private:
  LaunchChecker& launch_;
  Findings findings_;
  std::vector<uint64_t> wgmmas_;  ///< How many each warp has issued.

 public:
  ThreadClocks clocks;
  RaceDetector races;
  GlobalRaces global;
};

}  // namespace softwarp::engine::interpreter
