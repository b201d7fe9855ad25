#pragma once

#include "ir/analysis/strides.h"

namespace softwarp::ir {

/// The latches of the loops that a block's warps should run in lockstep, one iteration at a time.
///
/// Those are the loops that jump far through global memory, as a grid-stride loop or a walk down a
/// column does. One warp alone would use two cache lines of each page, which no prefetcher follows.
/// All warps together use a long run, or share the same lines while those are in the cache.
IdSet find_lockstep_latches(const Kernel& kernel, const Strides& strides);

}  // namespace softwarp::ir
