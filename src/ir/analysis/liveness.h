#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/function.h"

namespace softwarp::ir {

/// A sorted list of blocks or of register numbers.
using IdSet = std::vector<uint32_t>;

IdSet union_of(const IdSet& a, const IdSet& b);
bool contains(const IdSet& set, uint32_t id);

/// The blocks [first, last].
struct BlockSpan {
  BlockId first = 0;
  BlockId last = 0;
};

/// For each of the blocks, which are in scheduling order, the span of the outermost cycle around
/// it, or else just itself. A lane that has left a span never comes back to it.
std::vector<BlockSpan> outermost_cycles(std::span<const Block> blocks);

/// A register is live into a block if a lane that enters it may read the register before writing
/// it, and a write can have come before. Without the second condition, a register that is written
/// only under a guard would be live all the way from the kernel's entry.
struct Liveness {
  std::vector<IdSet> live_in;  ///< By block.
  /// By register: whether some path reads it without any write.
  std::vector<bool> maybe_undefined;
  /// The registers that are live into too many blocks. `live_in` lists only some of those.
  IdSet incomplete;
};

/// Follows each register through at most `max_blocks` blocks, so the time is linear in the code.
Liveness find_liveness(std::span<const Block> blocks, size_t register_count, BlockId entry,
                       size_t max_blocks = SIZE_MAX);

/// How often each register is read.
std::vector<uint32_t> count_reads(std::span<const Block> blocks, size_t register_count);

}  // namespace softwarp::ir
