#pragma once

#include <vector>

#include "ir/analysis/divergence.h"

namespace softwarp::ir {

/// A pointer that each iteration of a one-block loop loads through and then advances.
struct Walk {
  BlockId body;  ///< The next block jumps back to it.
  uint32_t pointer;
  uint64_t stride;
};

/// A loop that only reads memory, and in which every lane follows data of its own, as
/// along a row of a sparse matrix. Vectors would spend their time in gathers and on lanes that have
/// finished, so it is faster to run the lanes one after another. Nothing can tell the difference.
struct SerialLoop {
  /// The loop, and the blocks around it that are of the same kind.
  BlockId first;
  BlockId last;
  BlockId exit;
  IdSet outputs;  ///< The registers that it writes and the exit needs. They all vary.
  std::vector<Walk> walks{};
};

std::vector<SerialLoop> find_serial_loops(const Kernel& kernel, const Divergence& divergence);

}  // namespace softwarp::ir
