#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "engine/interpreter/warp.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

// The hooks through which the interpreter reports to the checker, which check/ implements. A kernel
// that is not instrumented has none.

/// Receives the events of one block that are not single instructions.
class BlockObserver {
 public:
  virtual ~BlockObserver() = default;

  /// A new thread block starts, in the memory of the previous one.
  virtual void on_start() = 0;
  /// A warp's turn begins at `step`. Returns the step from which the warp goes on by itself.
  virtual const Step* on_resume(const Step* step, Warp& warp) = 0;
  /// `counted` says that the barrier has a thread count, so it need not involve the whole block.
  virtual void on_barrier_arrival(const Warp& warp, uint32_t barrier, bool counted) = 0;
  /// The warps in the mask `waiting` are about to leave a barrier. `whole` says that they are all
  /// the warps that have not exited.
  virtual void on_barrier_release(uint32_t barrier, uint32_t waiting, bool whole, bool counted) = 0;
  /// `group` completes a warp collective, in which the `present` lanes take part.
  virtual void on_collective(const Warp& warp, LaneGroup group, Mask present) = 0;
  /// A bulk copy accesses global memory.
  virtual void on_bulk_access(const WarpAccess<uint64_t>& access) = 0;
  /// A fault is about to be thrown.
  virtual void on_fault(const Warp& warp, const Step* step, uint32_t lane, Status status,
                        std::string_view cause) = 0;
};

struct Instrumentation {
  /// The handler to run in place of an instruction's own, or null to leave that. The original stays
  /// available as Code::plain_handler().
  Handler (*handler_for)(const ir::Instruction& instruction);
  std::shared_ptr<BlockObserver> (*make_observer)(const BlockState& block);
};

}  // namespace softwarp::engine::interpreter
