#include "observe/check/memory_map.h"

namespace softwarp::observe {
namespace {

/// A finding names an allocation that is at most this far from the address.
constexpr uint64_t kNear = 1 << 20;

}  // namespace

std::optional<TrackedAllocation> MemoryMap::closest(uint64_t address, uint64_t time) const {
  if (auto tensor = tensors.find(address, time)) return tensor;
  auto found = allocations.find(address, kNear);
  if (found && found->is_heap && !found->freed_at) return heap.find(address, kNear);
  if (found && tensors.has_forgotten(time)) found->has_tensors = false;
  return found;
}

Finding MemoryMap::locate(Finding finding, uint64_t address, uint64_t time,
                          uint64_t pointer) const {
  if (address == 0) return finding;
  if (const auto allocation = closest(pointer != 0 ? pointer : address, time)) {
    finding.allocation = allocation->describe(address);
    finding.allocated_at = allocation->origin();
  }
  return finding;
}

}  // namespace softwarp::observe
