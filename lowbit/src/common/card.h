#pragma once

// The current device's properties, and thin wrappers of the CUDA runtime that throw on failure.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

namespace lowbit {

/// Throws unless `status` is success. `action` continues "cannot ...".
void check_cuda(cudaError_t status, const char* action);

struct Card {
  static Card current();

  /// Throws if the calling thread has moved to another device.
  void require_current() const;

  /// Loads the kernel now, since loading it at its first launch may synchronise the device.
  /// Returns the compute capability that its source was compiled for.
  int load(const void* kernel) const;

  template <class... Arguments>
  int load(void (*kernel)(Arguments...)) const {
    return load(reinterpret_cast<const void*>(kernel));
  }

  int device = 0;
  int capability = 0;  ///< 75 for sm_75.
  int multiprocessors = 0;
  bool reads_pageable_memory = false;
};

struct DeviceFree {
  void operator()(void* data) const { cudaFree(data); }
};
using DeviceMemory = std::unique_ptr<void, DeviceFree>;

/// A copy on the current device, complete for every stream on return. Null for 0 bytes.
DeviceMemory upload(const void* data, size_t bytes);

template <class... Arguments>
void launch(void (*kernel)(Arguments...), unsigned blocks, unsigned threads, cudaStream_t stream,
            Arguments... arguments) {
  void* pointers[] = {&arguments...};
  check_cuda(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(blocks), dim3(threads),
                              pointers, 0, stream),
             "launch a kernel");
}

}  // namespace lowbit
