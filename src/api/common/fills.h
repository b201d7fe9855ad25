#pragma once

#include <cuda.h>

#include <cstdint>

#include "device/context.h"
#include "device/memory/transfer.h"

namespace softwarp::api {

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
[[nodiscard]] device::Fill to_fill(const FillDescription& description);

/// For the calls without a stream. They wait only if the host can see the memory.
void fill_sync(device::Context& context, const FillDescription& description);
void fill_async(device::Context& context, CUstream stream, const FillDescription& description);

}  // namespace softwarp::api
