#pragma once

#include <cstdint>
#include <optional>

#include "device/memory/allocation.h"
#include "device/memory/transfer.h"

// Validates a copy against the allocations that it touches. These throw CUDA's error for an invalid
// copy, and change no memory. A graph node takes the result's `work`; copy_order.h runs it.
namespace softwarp::device {

struct CheckedCopy {
  Copy work;
  /// The allocation of each side: none for pageable memory, and for a copy of no bytes.
  std::optional<Allocation> destination;
  std::optional<Allocation> source;
};

/// One side of a copy: pitched memory, or an array.
struct CopyOperand {
  uint64_t address = 0;
  uint64_t pitch = 0;
  uint64_t rows = 0;  ///< In a slice.
  const void* array = nullptr;
  uint64_t x = 0;  ///< In bytes.
  uint64_t y = 0;
  uint64_t z = 0;
  bool on_device = false;  ///< The call declares device memory, so pageable memory is an error.
};

/// A 2D or 3D copy.
[[nodiscard]] CheckedCopy box_copy(const CopyOperand& destination, const CopyOperand& source,
                                   const Extent& extent);

/// In an array, `size` bytes may run on over the following rows.
[[nodiscard]] CheckedCopy linear_copy(const CopyOperand& destination, const CopyOperand& source,
                                      uint64_t size);

}  // namespace softwarp::device
