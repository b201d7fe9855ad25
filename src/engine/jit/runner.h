#pragma once

#include <csetjmp>
#include <cstdint>
#include <exception>

#include "engine/interpreter/block.h"
#include "engine/jit/abi.h"
#include "engine/jit/tier.h"
#include "engine/launch/grid.h"

namespace softwarp::engine::jit {

/// Runs machine code on one worker during one launch, and does what the code leaves to the
/// interpreter.
class Runner : private Frame {
 public:
  /// The variant must have an entry.
  Runner(const Grid& launched, const Variant& variant);

  /// Runs the blocks [next, last) in the memory of `block`, and advances `next`. Returns false if
  /// it stopped in the middle of one: `block` then holds that, for the interpreter to finish.
  bool run(interpreter::Block& block, uint64_t& next, uint64_t last);

 private:
  static void interpret_step(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes);
  static void access_memory(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes, Site* site,
                            uint32_t span);
  static void deoptimise_lanes(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes);

  /// Calls `work(warp, step)`. An exception cannot unwind through compiled code, so it is caught,
  /// and longjmp returns to enter().
  template <class Work>
  static void call_back(Frame* frame, uint32_t warp, uint32_t step, Work work);
  /// What the code returns, or 0 after a fault.
  uint64_t enter();

  Entry entry_;
  std::byte* state_;
  interpreter::Block* block_ = nullptr;
  uint64_t prepared_ = ~uint64_t{0};  ///< The block that `block_` was last set up for.
  std::jmp_buf escape_{};
  std::exception_ptr fault_;
};

}  // namespace softwarp::engine::jit
