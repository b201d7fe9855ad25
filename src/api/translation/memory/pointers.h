#pragma once

#include <cuda.h>

#include <cstdint>

// What programs can ask about a pointer.
namespace softwarp::api {

/// The fields of cudaPointerAttributes that CUDA 12 and 13 share.
struct PointerInfo {
  int type = 0;  ///< A cudaMemoryType.
  int device = CU_DEVICE_INVALID;
  void* device_pointer = nullptr;
  void* host_pointer = nullptr;
};

/// Initialises the driver but makes no context: PyTorch asks this of tensors on the CPU.
[[nodiscard]] PointerInfo pointer_info(const void* pointer);

/// Stores an attribute in `data`. False, with the attribute's null value stored, if the pointer has
/// none. Throws InvalidValue for an unknown attribute.
[[nodiscard]] bool read_pointer_attribute(uint64_t address, CUpointer_attribute attribute,
                                          void* data);

}  // namespace softwarp::api
