#pragma once

#include <cuda.h>

#include <cstddef>

#include "api/translation/memory/copies.h"
#include "device/contexts/context.h"

// The copy calls of both APIs, single and batched. device/transfers/copy_order.h says when they
// wait.
namespace softwarp::api {

/// For the calls without a stream, such as cudaMemcpy.
void copy_sync(device::Context& context, const CheckedCopy& copy);

/// For the Async calls.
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
/// copy that is not, or SIZE_MAX. The legacy stream is refused.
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
