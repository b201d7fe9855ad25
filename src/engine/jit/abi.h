#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "support/dim3.h"

/// The binary interface between compiled code and the Runner that calls it.
namespace softwarp::engine::jit {

/// The inline cache of one access site: the allocation that the site last used. An access is in
/// bounds if its lowest address minus `begin` is below `limit`.
struct Site {
  uint64_t begin;
  uint64_t limit;
  std::byte* host;
};

/// The argument of compiled code: callbacks, and the launch's data. A step is the index of an
/// instruction, counted through all the kernel's blocks.
struct Frame {
  /// Has the interpreter do one step for `lanes` of `warp`, with operands and results in that
  /// warp's registers. After a fault it does not return.
  void (*interpret)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes);
  /// The same for a memory access. It then points `site` at the allocation, for `span` bytes.
  void (*access)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes, Site* site, uint32_t span);
  /// Deoptimisation: records that `lanes` of `warp` resume at `step` in the interpreter, which will
  /// finish the block.
  void (*deoptimise)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes);

  const std::atomic<bool>* failed;
  const std::byte* parameters;
  const uint64_t* addresses;
  Site* sites;
  std::byte* shared;
  std::byte* registers;  ///< The interpreter's, of the first warp.
  std::byte* local;
  uint32_t shared_bytes;
  uint32_t local_bytes;
  Dim3 grid;
  /// How many iterations of spin loops a warp makes before it deoptimises.
  uint32_t spin_budget;

  // The code runs the blocks [index, end), and keeps `index` and `position` current.
  Dim3 position;
  uint64_t index;
  uint64_t end;
};

/// The working memory that compiled code needs.
struct MemoryNeeds {
  uint32_t sites;
  uint32_t state_bytes;
};

/// Returns nonzero if it deoptimised block `index`. `state` is aligned to 64 bytes. With a null
/// frame it does nothing, and returns the bits of its MemoryNeeds.
using Entry = uint64_t (*)(Frame* frame, std::byte* state);

}  // namespace softwarp::engine::jit
