#pragma once

#include <vector>

#include "ir/analysis/divergence.h"

namespace softwarp::ir {

// Finds the loops that the compiler runs one lane at a time, in scalar code.

/// A pointer that each iteration of a one-block loop loads through and then advances.
struct InductionPointer {
  BlockId body;  ///< The next block is the latch.
  uint32_t pointer;
  uint64_t stride;
};

/// A loop that only reads memory, at addresses that depend on what each lane has loaded, as along a
/// row of a sparse matrix. Vector code would spend its time in gathers and on lanes that have
/// finished, so it is faster to run the lanes one after another. Without stores, the order cannot
/// be observed.
struct SerialLoop {
  /// The blocks [first, last]: the loop, and its neighbours that meet the same conditions.
  BlockId first;
  BlockId last;
  BlockId exit;
  IdSet outputs;  ///< The registers that it writes and the exit needs. They all vary.
  std::vector<InductionPointer> induction_pointers{};
};

std::vector<SerialLoop> find_serial_loops(const Kernel& kernel, const Divergence& divergence);

}  // namespace softwarp::ir
