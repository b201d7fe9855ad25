// Tells --check of the blocks that PyTorch's caching allocator hands out.

#include <ATen/record_function.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include "common/library.h"

namespace softwarp::bridge {
namespace {

/// It is called with the allocator locked.
template <class TraceEntry>
void follow_allocator(const TraceEntry& entry) {
  // A graph's tensors are freed during its capture, and their memory is used at each replay.
  const bool is_private = entry.mempool_ != decltype(entry.mempool_){};
  switch (entry.action_) {
    case TraceEntry::ALLOC:
      return report_block(is_private ? BlockEvent::Untracked : BlockEvent::Allocated, entry.addr_,
                          entry.size_);
    case TraceEntry::FREE_REQUESTED:
      return report_block(BlockEvent::Freed, entry.addr_, entry.size_);
    case TraceEntry::SEGMENT_UNMAP:
      return report_block(BlockEvent::Unmapped, entry.addr_, entry.size_);
    default: return;
  }
}

}  // namespace
}  // namespace softwarp::bridge

/// For when PyTorch has initialised CUDA, and its allocator knows the cards.
extern "C" [[gnu::visibility("default")]] void softwarp_follow_allocator() {
  using namespace softwarp::bridge;
  c10::cuda::CUDACachingAllocator::CUDAAllocator* allocator =
      c10::cuda::CUDACachingAllocator::get();
  // With any other, each tensor is an allocation of CUDA's.
  if (allocator->name() != "native") return;
  allocator->attachAllocatorTraceTracker([](const auto& entry) { follow_allocator(entry); });
}

/// The Python line of an allocation can be looked up only outside the allocator's lock.
extern "C" [[gnu::visibility("default")]] void softwarp_follow_operators() {
  const auto returned = [](const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
    softwarp::bridge::report_operator_returned();
  };
  at::addGlobalCallback(
      at::RecordFunctionCallback(nullptr, returned).scopes({at::RecordScope::FUNCTION}));
}
