#include "device/streams/footprint.h"

#include <cstring>

#include "device/memory/process_memory.h"
#include "ir/address.h"
#include "support/shuffle.h"

namespace softwarp::device {
namespace {

void add(Footprint& footprint, uint64_t address, bool may_write) {
  const auto allocation = process_memory().space().find(address);
  if (!allocation) return;
  footprint.allocations |= uint64_t{1} << allocation->id % 64;
  if (may_write && allocation->kind != MemoryKind::Device) footprint.kind = Footprint::Kind::Host;
}

}  // namespace

Footprint footprint_of(const Work& work) {
  Footprint footprint{Footprint::Kind::Device};
  if (!shuffle_seed()) return footprint;
  if (const auto* kernel = std::get_if<KernelLaunch>(&work)) {
    const std::vector<std::byte>& parameters = kernel->launch.parameters;
    for (size_t at = 0; at + sizeof(uint64_t) <= parameters.size(); at += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, &parameters[at], sizeof(word));
      if (ir::may_be_host_address(word)) add(footprint, word, true);
    }
  } else if (const auto* copy = std::get_if<Copy>(&work)) {
    add(footprint, copy->source.address, false);
    add(footprint, copy->destination.address, true);
  } else if (const auto* fill = std::get_if<Fill>(&work)) {
    add(footprint, fill->destination.address, true);
  } else if (!std::holds_alternative<LibraryCall>(work)) {
    footprint.kind = Footprint::Kind::Host;
  }
  return footprint;
}

}  // namespace softwarp::device
