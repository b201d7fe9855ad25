#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "ir/thread_order.h"
#include "support/dim3.h"

/// The binary interface between compiled code and the Runner that calls it.
namespace softwarp::engine::jit {

/// The inline cache of one access site: the addresses [begin, end) of the allocation that the site
/// last used, and what to add to one of them to get a host address.
struct Site {
  uint64_t begin;
  uint64_t end;
  uint64_t to_host;
};

inline constexpr uint32_t kNoSite = ~0U;

/// The lanes of each operand of an access, and afterwards of each result. The address includes the
/// instruction's offset.
struct alignas(64) AccessBuffer {
  using Row = std::array<uint64_t, 32>;
  std::array<Row, 5> rows;
};

/// The argument of compiled code: callbacks, and the launch's data. A step is the index of an
/// instruction, counted through all the kernel's blocks.
struct Frame {
  /// Has the interpreter do one step for `lanes` of `warp`, with operands and results in that
  /// warp's registers. After a fault it does not return.
  void (*interpret)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes);
  /// The same for an access, with operands and results in a buffer. It also points a site at the
  /// memory that is accessed.
  void (*access)(Frame*, uint32_t warp, uint32_t step, uint32_t lanes, uint32_t site,
                 AccessBuffer*);
  /// Deoptimisation: records that `lanes` of `warp` are at the start of a block of the plan.
  void (*stop)(Frame*, uint32_t warp, uint32_t block, uint32_t lanes);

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
  /// How many iterations of spin loops a block makes before it deoptimises.
  uint32_t spin_budget;
  /// If nonzero, the first block does not start afresh: it goes on from what the state holds.
  uint32_t resumes;
  /// Nonzero after `interpret` if the warp has to wait, and then to try the same step again.
  uint32_t must_wait;
  // For Options::shuffles.
  uint32_t first_warp;
  uint32_t poison;  ///< What each word of a new block's shared memory holds.

  // The code runs the blocks [index, end), and keeps `index` and `position` current.
  Dim3 position;
  uint64_t index;
  uint64_t end;
};

/// What the runner must know of compiled code.
struct CodeInfo {
  uint32_t sites;
  uint32_t control_bytes;  ///< The first bytes of the state, which must start as zeros.
  uint32_t state_bytes;
  uint32_t resumable;          ///< As it was requested.
  uint32_t reduces_privately;  ///< Whether Site::to_host may lead to a worker's private copy.
  ir::ThreadOrder order;
};

enum class Outcome : uint32_t {
  Ended,
  Deoptimised,  ///< In block `index`.
  Waiting,      ///< No warp of block `index` can run until one of those that wait tries again.
};

/// `state` is aligned to 64 bytes. With a null frame it only writes its CodeInfo there.
using Entry = Outcome (*)(Frame* frame, void* state);

}  // namespace softwarp::engine::jit
