#pragma once

#include <cuda.h>

#include <cstdint>
#include <vector>

#include "device/memory/allocation.h"
#include "device/memory/transfer.h"

namespace softwarp::device {

/// A CUDA array. Programs cannot see its layout, so it is packed rows in device memory.
struct Array {
  static constexpr const char* kHandleKind = "array";

  CUDA_ARRAY3D_DESCRIPTOR descriptor{};  ///< As given: an unused dimension is 0.
  uint32_t element_bytes = 0;
  Extent extent;  ///< An unused dimension is 1.
  uint64_t address = 0;
  const ContextMemory* owner = nullptr;
  bool is_level = false;  ///< A mipmap level, which is destroyed with its mipmapped array.
};

struct MipmappedArray {
  static constexpr const char* kHandleKind = "mipmapped array";

  std::vector<void*> levels;  ///< Handles of arrays, the largest first.
  const ContextMemory* owner = nullptr;
};

}  // namespace softwarp::device
