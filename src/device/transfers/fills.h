#pragma once

#include <cstdint>

#include "device/memory/transfer.h"
#include "device/streams/stream.h"

// Validates memsets, and decides whether their calls wait.
namespace softwarp::device {

/// A memset of any form, as in CUDA_MEMSET_NODE_PARAMS with slices added.
struct FillDescription {
  uint64_t address = 0;
  uint32_t value = 0;
  uint32_t element_bytes = 1;
  uint64_t width = 0;  ///< In elements.
  uint64_t height = 1;
  uint64_t depth = 1;
  uint64_t pitch = 0;
  uint64_t rows = 0;  ///< In a slice.
};

/// Checks it, for a graph node. Throws InvalidValue.
[[nodiscard]] Fill to_fill(const FillDescription& description);

/// For the calls without a stream; `stream` is the default stream. They wait only if the host can
/// see the memory.
void submit_sync_fill(Stream& stream, const FillDescription& description);
void submit_async_fill(Stream& stream, const FillDescription& description);

}  // namespace softwarp::device
