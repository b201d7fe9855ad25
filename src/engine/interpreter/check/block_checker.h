#pragma once

#include <cstdint>
#include <string_view>

#include "engine/interpreter/check/bounds.h"
#include "engine/interpreter/check/sync.h"
#include "engine/interpreter/check/races.h"

namespace softwarp::engine::interpreter {

/// The checker's state for one block of a guarded kernel.
class Watch {
 public:
  explicit Watch(const BlockState& block);

  /// The handler that checks such an instruction and then runs its plain one, or null.
  static Handler handler_for(const ir::Instruction& instruction);

  void start();
  void arrive(const Warp& warp, uint32_t barrier, bool counted);
  /// The warps in `waiting` are about to leave a barrier. `whole` says that they are all that live.
  void release(uint32_t barrier, uint32_t waiting, bool whole, bool counted);
  void complete(const Warp& warp, LaneGroup group, Mask present);
  /// For the global memory that a bulk copy touches.
  void check_bulk(const Touch<uint64_t>& touch) {
    bounds_.check_lane(touch, first_lane(touch.lanes));
  }
  void fault(const Warp& warp, const Step* step, uint32_t lane, Status status,
             std::string_view cause);

 private:
  static const Step* run_access(const Step* step, Warp& warp);
  static const Step* run_copy(const Step* step, Warp& warp);
  static const Step* run_heap_call(const Step* step, Warp& warp);
  static const Step* run_guard(const Step* step, Warp& warp);
  static const Step* run_wait(const Step* step, Warp& warp);

  void check_generic(const Touch<uint64_t>& touch);
  void check_shared(Touch<uint32_t>& touch);
  void meet_through_memory(const Warp& warp);
  void count_change();

  const BlockState& block_;
  Findings findings_;
  Bounds bounds_;
  Races races_;
  Meetings meetings_;

  const Step* polled_ = nullptr;  ///< The latest ordered read.
  uint32_t changes_ = 0;
  uint32_t polls_ = 0;
  uint64_t progress_seen_ = 0;
  uint64_t idle_since_ = 0;
};

}  // namespace softwarp::engine::interpreter
