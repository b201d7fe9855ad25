#pragma once

#include <cstdint>
#include <optional>

#include "observe/check/allocations.h"
#include "observe/check/tensors.h"
#include "observe/report/report.h"

namespace softwarp::observe {

/// All that the checker knows an address by. Thread-safe.
struct MemoryMap {
  Allocations allocations;
  Allocations heap;  ///< The blocks of kernels' mallocs.
  Tensors tensors;

  /// The smallest block that holds the address for work of that time, or else the closest one. It
  /// may have been freed. For an address in a caching allocator's segment but in no tensor's block,
  /// it is that segment.
  [[nodiscard]] std::optional<TrackedAllocation> closest(uint64_t address, uint64_t time) const;
  /// Adds to a finding where the address lies, relative to the block that `pointer` points into.
  [[nodiscard]] Finding locate(Finding finding, uint64_t address, uint64_t time,
                               uint64_t pointer = 0) const;
};

}  // namespace softwarp::observe
