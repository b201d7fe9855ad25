#pragma once

#include <cstdint>

#include "device/memory/address_space.h"
#include "device/memory/heap.h"
#include "engine/launch/environment.h"

namespace softwarp::device {

class ProcessMemory;

enum class Access : uint8_t { Read, Write };

/// One context's share of memory: what it owns, and what its kernels may touch. Thread-safe.
class ContextMemory {
 public:
  /// `context` is the CUcontext, which is only compared and handed back.
  ContextMemory(ProcessMemory& memory, int device, void* context);
  ContextMemory(const ContextMemory&) = delete;
  ContextMemory& operator=(const ContextMemory&) = delete;
  /// Frees all that the context allocated, and ends peer access to it.
  ~ContextMemory();

  [[nodiscard]] ProcessMemory& process() const { return memory_; }
  [[nodiscard]] AddressSpace& space() const;
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] Heap& heap() { return heap_; }

  /// `size` is not 0. The contents are undefined. Throws OutOfMemory.
  uint64_t allocate(uint64_t size, MemoryKind kind, unsigned flags = 0);
  /// The same, for memory that the program cannot free, such as a module's variables.
  uint64_t allocate_internal(uint64_t size, MemoryKind kind = MemoryKind::Device,
                             uint64_t alignment = AddressSpace::kGranule);
  void free_internal(uint64_t address);
  void register_host(uint64_t address, uint64_t size, unsigned flags, bool read_only);

  /// For engine::Environment.
  [[nodiscard]] engine::Region find_region(uint64_t address) const;
  /// Whether the range lies in one allocation that this context's kernels may access in that way.
  /// For the math libraries, whose work a card does in kernels. An empty range always does.
  [[nodiscard]] bool can_access(uint64_t address, uint64_t size, Access access) const;
  [[nodiscard]] bool can_access(const Allocation& allocation, Access access) const;

  /// Lets this context's kernels touch the peer's memory. False if they already could.
  [[nodiscard]] bool enable_peer(const ContextMemory& peer);
  /// False if it was not enabled.
  [[nodiscard]] bool disable_peer(const ContextMemory& peer);

 private:
  [[nodiscard]] Allocation describe(uint64_t size, MemoryKind kind, Origin origin) const;
  uint64_t place(const Allocation& request, uint64_t alignment);

  ProcessMemory& memory_;
  int device_;
  void* context_;
  Heap heap_;
};

}  // namespace softwarp::device
