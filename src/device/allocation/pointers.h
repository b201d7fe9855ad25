#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "device/memory/context_memory.h"
#include "device/memory/managed_advice.h"

// Finds the allocation behind one of the program's pointers.
namespace softwarp::device {

/// The allocation that holds all of the range, or nothing if it is not CUDA's memory at all. Throws
/// InvalidValue if it overruns an allocation or lies in freed memory. `role` names it in messages.
std::optional<Allocation> allocation_holding(uint64_t address, uint64_t size, const char* role);

/// The pinned or registered allocation around `address`. Throws a quiet InvalidValue, because
/// programs probe pointers with it.
Allocation host_allocation(uint64_t address);

/// AddressSpace::find() as the program sees it: each mapping is an allocation of its own.
[[nodiscard]] std::optional<Allocation> allocation_at(uint64_t address);

struct ManagedRange {
  std::shared_ptr<ManagedAdvice> advice;
  Range range;
};

/// Throws InvalidValue unless the range lies in one managed allocation.
[[nodiscard]] ManagedRange managed_range(uint64_t address, uint64_t size);

/// Whether kernels of the thread's context may access it. With no context, whether those of a new
/// context on the thread's device could.
[[nodiscard]] bool reachable(const Allocation& allocation, Access access);
/// Whether the mapping or pool that holds `address` can be exported as a file descriptor.
[[nodiscard]] bool is_exportable(uint64_t address, const Allocation& allocation);
/// CU_POINTER_ATTRIBUTE_RANGE_*: the allocation's addresses or, for a mapping, its reservation's.
[[nodiscard]] Range attribute_range(const Allocation& allocation);

}  // namespace softwarp::device
