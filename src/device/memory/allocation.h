#pragma once

#include <cstdint>
#include <memory>

// The record of one allocation, of any kind of memory.
namespace softwarp::device {

class ContextMemory;
class ManagedAdvice;

enum class MemoryKind : uint8_t {
  Device,
  Managed,
  Pinned,      ///< Host memory that we allocated.
  Registered,  ///< The program's own host memory.
};

/// Who made an allocation, and so who may free it.
enum class Origin : uint8_t {
  Program,   ///< cudaMalloc and its relatives.
  Pool,      ///< cudaMallocAsync.
  Graph,     ///< A graph's allocation node.
  Internal,  ///< Module variables, arrays, the device heap, a library's workspace.
  Mapped,    ///< cuMemMap. Mappings that adjoin and have the same access are one allocation.
  Imported,  ///< Another process's, through IPC.
};

/// A bit for each device ordinal.
using DeviceSet = uint64_t;

constexpr DeviceSet device_bit(int device) { return DeviceSet{1} << device; }

constexpr DeviceSet with_device(DeviceSet set, int device, bool member) {
  return member ? set | device_bit(device) : set & ~device_bit(device);
}

/// One device's access to a pool, a mapping or a graph's allocation: a CUmemAccessDesc.
struct AccessGrant {
  int device = 0;
  bool read = false;
  bool write = false;
};

struct Allocation {
  uint64_t address = 0;
  uint64_t size = 0;    ///< As requested: what copies may touch.
  uint64_t extent = 0;  ///< What kernels may touch: the size, rounded up.
  uint64_t id = 0;      ///< Never used twice in a process.
  MemoryKind kind = MemoryKind::Device;
  Origin origin = Origin::Program;
  int device = 0;
  const ContextMemory* owner = nullptr;  ///< Frees it on reset. Null for pools and graphs.
  void* context = nullptr;               ///< The owner's CUcontext.
  void* pool = nullptr;                  ///< The CUmemoryPool that it came from.
  unsigned flags = 0;                    ///< As given to the call that made it.
  bool read_only = false;                ///< For kernels and copies.
  bool sync_memops = false;
  bool free_queued = false;  ///< cudaFreeAsync was called, and its stream has not yet freed it.
  bool renewed = false;      ///< A pool has handed it out again before its stream could free it.
  bool exported = false;     ///< Its pages are in the file of Exports.
  DeviceSet readers = 0;     ///< Devices granted access by a pool, a graph, a mapping or IPC.
  DeviceSet writers = 0;
  std::shared_ptr<ManagedAdvice> advice = nullptr;  ///< Of managed memory.

  [[nodiscard]] bool on_host() const {
    return kind == MemoryKind::Pinned || kind == MemoryKind::Registered;
  }

  /// Whether [first, first + bytes) lies within the requested size.
  [[nodiscard]] bool holds(uint64_t first, uint64_t bytes) const {
    return first >= address && first - address <= size && bytes <= size - (first - address);
  }
};

/// The pointer that the program sees. To reach the bytes, use host_pointer().
inline void* to_pointer(uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline uint64_t to_address(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

}  // namespace softwarp::device
