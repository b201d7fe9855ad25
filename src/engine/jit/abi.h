#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "support/dim3.h"

/// What compiled code and the runner know of each other.
namespace softwarp::engine::jit {

/// The allocation that some accesses last used. They may go ahead if their lowest address, less
/// `begin`, is below `limit`.
struct Site {
  uint64_t begin;
  uint64_t limit;
  std::byte* host;
};

/// Steps are the kernel's instructions, counted through all its blocks.
struct Frame {
  /// Has the interpreter do one step for `lanes` of `warp`, with operands and results in that
  /// warp's registers. After a fault it does not return.
  void (*interpret)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes);
  /// The same for a memory access. It then points `site` at the allocation, for `span` bytes.
  void (*access)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes, Site* site, uint32_t span);
  /// Has `lanes` of `warp` go on at `step` once the interpreter has the block.
  void (*hand_over)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes);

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
  /// How many iterations of polling loops a warp makes before it hands over.
  uint32_t patience;

  // The code runs the blocks [index, end), and keeps `index` and `position` current.
  Dim3 position;
  uint64_t index;
  uint64_t end;
};

/// The memory that code needs.
struct Needs {
  uint32_t sites;
  uint32_t state_bytes;
};

/// Returns nonzero if it handed block `index` over. `state` is aligned to 64 bytes. Without a frame
/// it does nothing, and returns the bits of its Needs.
using Entry = uint64_t (*)(Frame* frame, std::byte* state);

}  // namespace softwarp::engine::jit
