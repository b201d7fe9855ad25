#include "device/memory/graph_memory.h"

#include <algorithm>

#include "support/error.h"

namespace softwarp::device {

// A block's deleter takes the lock and reads the other members, so blocks must end first.
GraphMemory::~GraphMemory() { live_.clear(); }

GraphMemory::Block GraphMemory::create(int device, uint64_t size,
                                       std::span<const AccessGrant> grants) {
  if (size == 0) throw Error(Status::InvalidValue, "an allocation node needs a size");
  DeviceSet readers = device_bit(device);
  DeviceSet writers = device_bit(device);
  for (const AccessGrant& grant : grants) {
    if (!grant.read || grant.device == device) continue;
    require(machine::can_access_peer(space_.card(grant.device), space_.card(device)),
            Status::InvalidDevice, "device {} has no peer access to device {}", grant.device,
            device);
    readers |= device_bit(grant.device);
    if (grant.write) writers |= device_bit(grant.device);
  }
  const Allocation allocation = space_.allocate({.size = size,
                                                 .origin = Origin::Graph,
                                                 .device = device,
                                                 .readers = readers,
                                                 .writers = writers});
  Block block(new Allocation(allocation), [this](const Allocation* pointer) {
    const std::unique_ptr<const Allocation> dead(pointer);
    destroy(*dead);
  });
  const std::scoped_lock lock(mutex_);
  blocks_[allocation.address] = block;
  Usage& usage = usage_[device];
  usage.reserved += AddressSpace::footprint(size);
  usage.reserved_peak = std::max(usage.reserved_peak, usage.reserved);
  return block;
}

void GraphMemory::destroy(const Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  blocks_.erase(allocation.address);
  usage_[allocation.device].reserved -= AddressSpace::footprint(allocation.size);
  space_.release(allocation.address, allocation.id);
}

GraphMemory::Block GraphMemory::find(uint64_t address) const {
  const std::scoped_lock lock(mutex_);
  const auto found = blocks_.find(address);
  return found == blocks_.end() ? nullptr : found->second.lock();
}

bool GraphMemory::live(const Block& block) const {
  const std::scoped_lock lock(mutex_);
  return live_.contains(block->address);
}

bool GraphMemory::set_live(const Block& block, bool live) {
  const std::scoped_lock lock(mutex_);
  const bool changed =
      live ? live_.emplace(block->address, block).second : live_.erase(block->address) != 0;
  if (!changed) return false;
  Usage& usage = usage_[block->device];
  const uint64_t bytes = AddressSpace::footprint(block->size);
  usage.used = live ? usage.used + bytes : usage.used - bytes;
  usage.used_peak = std::max(usage.used_peak, usage.used);
  return true;
}

GraphMemory::Usage GraphMemory::usage(int device) const {
  const std::scoped_lock lock(mutex_);
  const auto found = usage_.find(device);
  return found == usage_.end() ? Usage{} : found->second;
}

void GraphMemory::reset_used_peak(int device) {
  const std::scoped_lock lock(mutex_);
  usage_[device].used_peak = usage_[device].used;
}

void GraphMemory::reset_reserved_peak(int device) {
  const std::scoped_lock lock(mutex_);
  usage_[device].reserved_peak = usage_[device].reserved;
}

}  // namespace softwarp::device
