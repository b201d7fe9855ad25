#pragma once

#include <cuda.h>

#include <cstddef>

#include "api/common/copies.h"
#include "device/context.h"

// When a copy runs, and whether its call waits: the CUDA manuals' "API synchronization behavior".
namespace softwarp::api {

/// For the calls without a stream, such as cudaMemcpy. It waits unless both sides are on devices.
void copy_sync(device::Context& context, const CheckedCopy& copy);

/// For the Async calls. On return, pageable memory has been read or written.
void copy_async(device::Context& context, CUstream stream, const CheckedCopy& copy);

/// The arguments of cuMemcpyBatchAsync. The runtime's types have the same layouts.
struct CopyBatch {
  const void* destinations = nullptr;  ///< 64-bit addresses.
  const void* sources = nullptr;
  const size_t* sizes = nullptr;
  size_t count = 0;
  const void* attributes = nullptr;  ///< CUmemcpyAttributes.
  const size_t* first_indices = nullptr;
  size_t attribute_count = 0;
};

/// A batch queues nothing unless all of it is valid. `failed`, unless null, gets the index of the
/// copy that is not, or SIZE_MAX. The legacy stream takes no batch.
void copy_batch(device::Context& context, CUstream stream, const CopyBatch& batch, size_t* failed);
/// `operations` are CUDA_MEMCPY3D_BATCH_OP or cudaMemcpy3DBatchOp.
void copy_box_batch(device::Context& context, CUstream stream, const void* operations, size_t count,
                    unsigned long long flags, size_t* failed);

/// One copy of a batch, on any stream.
void copy_with_attributes(device::Context& context, CUstream stream, uint64_t destination,
                          uint64_t source, size_t size, const void* attributes);
void copy_box_with_attributes(device::Context& context, CUstream stream, const void* operation,
                              unsigned long long flags);

}  // namespace softwarp::api
