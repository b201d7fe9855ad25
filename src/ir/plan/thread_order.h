#pragma once

#include "ir/analysis/divergence.h"
#include "ir/thread_order.h"

namespace softwarp::ir {

/// A kernel without warp operations has no warps, as far as its results go. So its lanes can run
/// along whichever axis makes memory contiguous, or its threads one by one. `divergence` is for the
/// card's order.
ThreadOrder choose_thread_order(const Kernel& kernel, const Divergence& divergence, Dim3 block);

}  // namespace softwarp::ir
