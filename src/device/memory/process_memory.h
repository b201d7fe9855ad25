#pragma once

#include <memory>
#include <vector>

#include "device/base/handle_table.h"
#include "device/memory/address_space.h"
#include "machine/machine.h"

namespace softwarp::device {

struct Array;
struct MipmappedArray;
class Exports;
class GraphMemory;
class PeerLinks;
class Pools;
class VirtualMemory;

/// All memory state of the process. Constructing it reserves no addresses. It outlives every
/// ContextMemory.
class ProcessMemory {
 public:
  /// `cards` are the visible ones, by device ordinal.
  explicit ProcessMemory(const std::vector<machine::Card>& cards);
  ProcessMemory(const ProcessMemory&) = delete;
  ProcessMemory& operator=(const ProcessMemory&) = delete;
  ~ProcessMemory();

  [[nodiscard]] AddressSpace& space() { return space_; }
  [[nodiscard]] Pools& pools() { return *pools_; }
  [[nodiscard]] GraphMemory& graphs() { return *graphs_; }
  [[nodiscard]] HandleTable<const Array>& arrays() { return arrays_; }
  [[nodiscard]] HandleTable<const MipmappedArray>& mipmaps() { return mipmaps_; }
  [[nodiscard]] PeerLinks& peers() { return *peers_; }
  [[nodiscard]] Exports& exports() { return *exports_; }
  [[nodiscard]] VirtualMemory& virtual_memory() { return *virtual_memory_; }

 private:
  AddressSpace space_;
  std::unique_ptr<Exports> exports_;
  std::unique_ptr<VirtualMemory> virtual_memory_;
  std::unique_ptr<Pools> pools_;
  std::unique_ptr<GraphMemory> graphs_;
  HandleTable<const Array> arrays_;
  HandleTable<const MipmappedArray> mipmaps_;
  std::unique_ptr<PeerLinks> peers_;
};

/// Called once, when the driver is initialised. `cards` must last as long as the process.
void create_process_memory(const std::vector<machine::Card>& cards);

/// Throws Error(NotInitialized) before that, and in a forked child.
[[nodiscard]] ProcessMemory& process_memory();

}  // namespace softwarp::device
