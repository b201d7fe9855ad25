#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "device/memory/range_set.h"

namespace softwarp::device {

class ContextMemory;

/// The heap of device-side malloc and free: one block of device memory, taken at the first malloc
/// and freed with its context. Thread-safe.
class Heap {
 public:
  explicit Heap(ContextMemory& memory) : memory_(memory) {}

  /// cudaLimitMallocHeapSize. Setting it throws InvalidValue once a kernel has used the heap.
  [[nodiscard]] uint64_t limit() const;
  void set_limit(uint64_t bytes);

  /// 16-byte aligned, or 0 when the heap is full.
  [[nodiscard]] uint64_t allocate(uint64_t size);
  /// False if `address` is not a live result of allocate().
  [[nodiscard]] bool free(uint64_t address);

 private:
  bool take_block();

  ContextMemory& memory_;
  mutable std::mutex mutex_;
  uint64_t limit_ = uint64_t{8} << 20;
  bool in_use_ = false;
  RangeSet free_;
  std::unordered_map<uint64_t, uint64_t> sizes_;
};

}  // namespace softwarp::device
