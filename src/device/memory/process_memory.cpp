#include "device/memory/process_memory.h"

#include <atomic>

#include "device/base/process_state.h"
#include "device/memory/exports.h"
#include "device/memory/graph_memory.h"
#include "device/memory/peer_links.h"
#include "device/memory/pools.h"
#include "device/memory/virtual_memory.h"

namespace softwarp::device {
namespace {

std::atomic<ProcessMemory*> instance{nullptr};

}  // namespace

static_assert(machine::kMaxCards <= 8 * sizeof(DeviceSet));

ProcessMemory::ProcessMemory(const std::vector<machine::Card>& cards)
    : space_(cards),
      exports_(std::make_unique<Exports>(space_)),
      virtual_memory_(std::make_unique<VirtualMemory>(space_)),
      pools_(std::make_unique<Pools>(space_)),
      graphs_(std::make_unique<GraphMemory>(space_)),
      peers_(std::make_unique<PeerLinks>()) {}

ProcessMemory::~ProcessMemory() = default;

void create_process_memory(const std::vector<machine::Card>& cards) {
  instance = new ProcessMemory(cards);
}

ProcessMemory& process_memory() {
  ProcessMemory* memory = instance;
  if (memory == nullptr || forked()) throw_not_initialized();
  return *memory;
}

}  // namespace softwarp::device
