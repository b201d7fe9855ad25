#include "api/translation/memory/copy_calls.h"

#include <cstdint>
#include <vector>

#include "api/arguments/batches.h"
#include "api/arguments/handles.h"
#include "device/transfers/copy_order.h"

namespace softwarp::api {
namespace {

using device::BatchItem;

static_assert(sizeof(CUmemcpyAttributes) == sizeof(cudaMemcpyAttributes));
static_assert(sizeof(CUDA_MEMCPY3D_BATCH_OP) == sizeof(cudaMemcpy3DBatchOp));

BatchItem batch_item(const CheckedCopy& copy, CUmemcpySrcAccessOrder order, unsigned flags) {
  require(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM && order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY,
          "invalid srcAccessOrder {}", static_cast<int>(order));
  require((flags & ~unsigned{CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE}) == 0,
          "unknown bits in the copy's flags {:#x}", flags);
  return {copy, order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL};
}

BatchItem linear_item(uint64_t destination, uint64_t source, size_t size,
                      const CUmemcpyAttributes& attributes) {
  return batch_item(linear_copy(destination, source, size, cudaMemcpyDefault),
                    attributes.srcAccessOrder, attributes.flags);
}

BatchItem box_item(const void* operations, size_t index) {
  const auto operation = element_of<CUDA_MEMCPY3D_BATCH_OP>(operations, index);
  return batch_item(to_copy(operation), operation.srcAccessOrder, operation.flags);
}

template <class Describe>
void submit_batch(device::Stream& stream, size_t count, size_t* failed, Describe describe) {
  std::vector<BatchItem> items;
  for (size_t index = 0; index < count; ++index) {
    if (failed != nullptr) *failed = index;
    items.push_back(describe(index));
  }
  if (failed != nullptr) *failed = SIZE_MAX;
  device::submit_copy_batch(stream, items);
}

}  // namespace

void copy_sync(device::Context& context, const CheckedCopy& copy) {
  device::submit_sync_copy(*to_stream(context, nullptr), copy);
}

void copy_async(device::Context& context, CUstream stream, const CheckedCopy& copy) {
  device::submit_async_copy(*to_stream(context, stream), copy);
}

void copy_batch(device::Context& context, CUstream stream, const CopyBatch& batch, size_t* failed) {
  if (failed != nullptr) *failed = SIZE_MAX;
  const auto target = batch_stream(context, stream);
  require_non_null(batch.destinations, "dsts");
  require_non_null(batch.sources, "srcs");
  require_non_null(batch.sizes, "sizes");
  require_non_null(batch.attributes, "attrs");
  const auto groups = expand_groups(batch.first_indices, batch.attribute_count, batch.count);
  submit_batch(*target, batch.count, failed, [&](size_t index) {
    return linear_item(element_of<uint64_t>(batch.destinations, index),
                       element_of<uint64_t>(batch.sources, index), batch.sizes[index],
                       element_of<CUmemcpyAttributes>(batch.attributes, groups[index]));
  });
}

void copy_box_batch(device::Context& context, CUstream stream, const void* operations, size_t count,
                    unsigned long long flags, size_t* failed) {
  if (failed != nullptr) *failed = SIZE_MAX;
  const auto target = batch_stream(context, stream);
  require_non_null(operations, "opList");
  require(count != 0, "numOps is 0");
  require_no_flags(flags);
  submit_batch(*target, count, failed, [&](size_t index) { return box_item(operations, index); });
}

void copy_with_attributes(device::Context& context, CUstream stream, uint64_t destination,
                          uint64_t source, size_t size, const void* attributes) {
  require_non_null(attributes, "attr");
  submit_batch(*to_stream(context, stream), 1, nullptr, [&](size_t index) {
    return linear_item(destination, source, size,
                       element_of<CUmemcpyAttributes>(attributes, index));
  });
}

void copy_box_with_attributes(device::Context& context, CUstream stream, const void* operation,
                              unsigned long long flags) {
  require_non_null(operation, "op");
  require_no_flags(flags);
  submit_batch(*to_stream(context, stream), 1, nullptr,
               [&](size_t index) { return box_item(operation, index); });
}

}  // namespace softwarp::api
