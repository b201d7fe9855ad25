#include "device/memory/address_space.h"

#include <algorithm>
#include <iterator>

#include "device/memory/host_pages.h"
#include "support/align.h"
#include "support/error.h"

namespace softwarp::device {
namespace {

constexpr uint64_t kLargestAllocation = uint64_t{4} << 40;

// Programs probe for room, and PyTorch retries after emptying its cache: hence no message.
void require_room(const AddressSpace::Usage& usage, uint64_t bytes) {
  if (bytes > usage.total - usage.used) throw Error(Status::OutOfMemory);
}

}  // namespace

AddressSpace::AddressSpace(const std::vector<uint64_t>& capacities)
    : pinned_{.total = host_memory_bytes()} {
  for (const uint64_t capacity : capacities) cards_.push_back({.total = capacity});
}

uint64_t AddressSpace::footprint(uint64_t size) {
  if (size > kLargestAllocation) throw Error(Status::OutOfMemory);
  return align_up(size, size >= kHugePage ? kHugePage : kGranule);
}

AddressSpace::Usage* AddressSpace::budget_of(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::Pinned) return &pinned_;
  if (allocation.kind != MemoryKind::Device || allocation.origin == Origin::Pool) return nullptr;
  return &cards_.at(allocation.device);
}

Allocation AddressSpace::allocate(Allocation request, uint64_t alignment) {
  const uint64_t bytes = footprint(request.size);
  const bool large = bytes >= kHugePage;
  Arena& small_blocks = request.on_host() ? small_host_ : small_device_;
  Arena& large_blocks = request.on_host() ? large_host_ : large_device_;
  Arena& arena = large ? large_blocks : small_blocks;

  const std::unique_lock lock(mutex_);
  Usage* budget = budget_of(request);
  if (budget != nullptr) require_room(*budget, bytes);
  const Range block = arena.allocate(bytes, std::max(alignment, large ? kHugePage : kGranule));
  if (budget != nullptr) budget->used += bytes;
  request.address = block.begin;
  request.extent = align_up(request.size, kGranule);
  request.id = ++last_id_;
  entries_.emplace(block.begin, Entry{request, &arena, block});
  return request;
}

void AddressSpace::register_host(Allocation request) {
  const uint64_t address = request.address;
  if (reserves(address, request.size)) {
    throw Error(Status::InvalidValue, "the {} bytes at {:#x} are CUDA's own memory, not pageable",
                request.size, address);
  }
  if (!populate(address, request.size, !request.read_only)) {
    throw Error(Status::InvalidValue, "the {} bytes at {:#x} are not all {} host memory",
                request.size, address, request.read_only ? "readable" : "writable");
  }
  const Range block{address, address + request.size};
  const std::unique_lock lock(mutex_);
  const auto after = entries_.lower_bound(block.end);
  if (after != entries_.begin() && std::prev(after)->second.block.end > address) {
    throw Error(Status::HostMemoryAlreadyRegistered);
  }
  request.extent = request.size;
  request.id = ++last_id_;
  entries_.emplace(address, Entry{request, nullptr, block});
}

AddressSpace::Entries::iterator AddressSpace::erase(Entries::iterator entry) {
  const auto& [allocation, arena, block] = entry->second;
  if (arena != nullptr) arena->free(block);
  if (Usage* budget = budget_of(allocation)) budget->used -= block.size();
  return entries_.erase(entry);
}

bool AddressSpace::release(uint64_t address, uint64_t id) {
  const std::unique_lock lock(mutex_);
  const auto found = entries_.find(address);
  if (found == entries_.end() || found->second.allocation.id != id) return false;
  erase(found);
  return true;
}

void AddressSpace::release_all(const ContextMemory* owner) {
  const std::unique_lock lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = entry->second.allocation.owner == owner ? erase(entry) : std::next(entry);
  }
}

uint64_t AddressSpace::renew(uint64_t address, uint64_t size) {
  const std::unique_lock lock(mutex_);
  Allocation& allocation = entries_.at(address).allocation;
  allocation.size = size;
  allocation.extent = std::max(allocation.extent, align_up(size, kGranule));
  allocation.free_queued = false;
  allocation.sync_memops = false;
  allocation.id = ++last_id_;
  return allocation.id;
}

std::optional<Allocation> AddressSpace::find(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin()) return std::nullopt;
  const Allocation& allocation = std::prev(after)->second.allocation;
  if (address - allocation.address >= allocation.extent) return std::nullopt;
  return allocation;
}

bool AddressSpace::reserves(uint64_t address, uint64_t size) const {
  const Range range{address, address + std::min(size, ~address)};
  const std::shared_lock lock(mutex_);
  return small_device_.reserves(range) || large_device_.reserves(range) ||
         small_host_.reserves(range) || large_host_.reserves(range);
}

AddressSpace::Usage AddressSpace::usage(int device) const {
  const std::shared_lock lock(mutex_);
  return cards_.at(device);
}

void AddressSpace::charge(int device, uint64_t bytes) {
  const std::unique_lock lock(mutex_);
  require_room(cards_.at(device), bytes);
  cards_.at(device).used += bytes;
}

void AddressSpace::refund(int device, uint64_t bytes) {
  const std::unique_lock lock(mutex_);
  cards_.at(device).used -= bytes;
}

}  // namespace softwarp::device
