#include "device/memory/process_memory.h"

#include "device/memory/graph_memory.h"
#include "device/memory/peer_links.h"
#include "device/memory/pools.h"

namespace softwarp::device {
namespace {

static_assert(machine::kMaxCards <= 8 * sizeof(DeviceSet));

std::vector<uint64_t> capacities(const std::vector<machine::Card>& cards) {
  std::vector<uint64_t> bytes;
  bytes.reserve(cards.size());
  for (const machine::Card& card : cards) bytes.push_back(card.profile.memory_bytes);
  return bytes;
}

}  // namespace

ProcessMemory::ProcessMemory(const std::vector<machine::Card>& cards)
    : space_(capacities(cards)),
      pools_(std::make_unique<Pools>(space_)),
      graphs_(std::make_unique<GraphMemory>(space_)),
      peers_(std::make_unique<PeerLinks>()) {}

ProcessMemory::~ProcessMemory() = default;

}  // namespace softwarp::device
