#pragma once

#include <vector>

#include "ir/assumptions.h"
#include "ir/kernel.h"

namespace softwarp::ir {

/// One copy of a block, in a kernel whose short loops are peeled.
struct BlockCopy {
  BlockId block = 0;
  /// Whether it is a latch that leads on to the next copy of its header, and not back.
  bool leads_on = false;
  /// The last block of the innermost peeled iteration that it is in, or 0.
  BlockId peeled_until = 0;
};

/// Chooses the loops to peel, by following the first thread through the kernel with what is known.
/// A wrong count costs only size, since peeling is valid for any count.
std::vector<BlockCopy> choose_copies(const Kernel& kernel, const Assumptions& assumptions);

}  // namespace softwarp::ir
