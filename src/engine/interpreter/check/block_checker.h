#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "engine/interpreter/check/bounds.h"
#include "engine/interpreter/check/cluster_checker.h"
#include "engine/interpreter/check/global_bounds.h"
#include "engine/interpreter/check/sync.h"
#include "engine/interpreter/check/undefined_values.h"
#include "engine/interpreter/instrumentation.h"

namespace softwarp::engine::interpreter {

/// Checks one block of an instrumented kernel, by passing its instructions and events to the parts
/// that look at bounds, races, undefined values and barriers. It finds deadlocks itself.
class BlockChecker final : public BlockObserver {
 public:
  explicit BlockChecker(const BlockState& block);

  static BlockChecker& of(const BlockState& block) {
    return static_cast<BlockChecker&>(*block.observer);
  }
  /// The handler that checks such an instruction and then runs its plain one, or null.
  static Handler handler_for(const ir::Instruction& instruction);

  [[nodiscard]] ClusterChecker& cluster() { return *cluster_; }
  [[nodiscard]] UndefinedValues& undefined() { return undefined_; }

  void on_start() override;
  const Step* on_resume(const Step* step, Warp& warp) override;
  void on_barrier_arrival(const Warp& warp, uint32_t barrier, bool counted) override;
  void on_barrier_release(uint32_t barrier, uint32_t waiting, bool whole, bool counted) override;
  void on_collective(const Warp& warp, LaneGroup group, Mask present) override;
  void on_bulk_access(const WarpAccess<uint64_t>& access) override;
  void on_fault(const Warp& warp, const Step* step, uint32_t lane, Status status,
                std::string_view cause) override;

 private:
  static const Step* run_windowed(const Step* step, Warp& warp);
  static const Step* run_generic(const Step* step, Warp& warp);
  static const Step* run_strong(const Step* step, Warp& warp);
  static const Step* run_fence(const Step* step, Warp& warp);
  static const Step* run_copy(const Step* step, Warp& warp);
  static const Step* run_heap_call(const Step* step, Warp& warp);
  static const Step* run_mark_local(const Step* step, Warp& warp);
  static const Step* run_wait(const Step* step, Warp& warp);

  void check_generic(const WarpAccess<uint64_t>& access);
  void check_global(const WarpAccess<uint64_t>& access);
  void check_shared(WarpAccess<uint32_t>& access, const BlockState& owner);
  void check_local(const WarpAccess<uint32_t>& access);
  /// Runs the plain handler, and notes whether it changes memory that other threads can see.
  const Step* run_access(const Step* step, Warp& warp, bool is_local);
  void watch_for_deadlock(const Step* step, const Warp& warp);

  const BlockState& block_;
  Findings findings_;
  BoundsChecker bounds_;
  UndefinedValues undefined_;
  GlobalBounds global_;
  SyncChecker sync_;
  std::shared_ptr<ClusterChecker> cluster_;
  const Step* polled_ = nullptr;  ///< The latest ordered read.
  uint32_t changes_ = 0;
  uint32_t polls_ = 0;
  uint64_t progress_seen_ = 0;
  uint64_t idle_since_ = 0;
};

inline const Step* run_plain(const Step* step, Warp& warp) {
  return warp.block.code.plain_handler(step)(step, warp);
}

/// Gives each block a BlockChecker.
extern const Instrumentation kCheckerInstrumentation;

}  // namespace softwarp::engine::interpreter
