#include "device/memory/pool.h"

#include <algorithm>

#include "device/base/checked_run.h"
#include "support/align.h"
#include "support/error.h"

namespace softwarp::device {
namespace {

uint64_t whole_pages(uint64_t bytes) {
  constexpr uint64_t kBeyondAnyCard = uint64_t{1} << 62;
  return align_up(std::min(bytes, kBeyondAnyCard), AddressSpace::kHugePage);
}

}  // namespace

Pool::Pool(AddressSpace& space, int device, uint64_t max_bytes, Sharing sharing, void* handle)
    : space_(space),
      device_(device),
      max_bytes_(whole_pages(max_bytes)),
      sharing_(sharing),
      handle_(handle),
      readers_(device_bit(device)),
      writers_(device_bit(device)) {}

Pool::~Pool() {
  for (const auto& [address, block] : blocks_) space_.release(address, block.id);
  space_.refund(device_, usage_.reserved);
}

uint64_t Pool::allocate(uint64_t size, uint64_t stream) {
  if (sharing_.imported) throw Error(Status::InvalidValue, "an imported pool cannot allocate");
  if (size > space_.card(device_).profile.memory_bytes) space_.throw_card_full(device_, size);
  const uint64_t footprint = AddressSpace::footprint(size);
  const std::scoped_lock lock(mutex_);
  uint64_t address = 0;
  const auto match = queued_.lower_bound({stream, footprint, 0});
  // No reuse under --check, which could not tell accesses to the old and new allocation apart.
  if (!checked_run() && match != queued_.end() &&
      *match < std::tuple(stream, footprint + 1, uint64_t{0})) {
    address = std::get<2>(*match);
    queued_.erase(match);
    blocks_[address] = {space_.renew(address, size), footprint};
  } else {
    address = allocate_block(size);
  }
  usage_.used += size;
  usage_.used_peak = std::max(usage_.used_peak, usage_.used);
  return address;
}

uint64_t Pool::allocate_block(uint64_t size) {
  const uint64_t footprint = AddressSpace::footprint(size);
  const uint64_t reserved = std::max(usage_.reserved, whole_pages(held_ + footprint));
  if (max_bytes_ != 0 && reserved > max_bytes_) {
    throw Error(Status::OutOfMemory, "{} more bytes exceed the pool's maxSize of {}", size,
                max_bytes_)
        .quiet();
  }
  if (!space_.account(device_).charge(reserved - usage_.reserved)) {
    space_.throw_card_full(device_, size);
  }
  Allocation allocation;
  try {
    allocation = space_.allocate({.size = size,
                                  .origin = Origin::Pool,
                                  .device = device_,
                                  .pool = handle_,
                                  .readers = readers_,
                                  .writers = writers_});
  } catch (...) {
    space_.refund(device_, reserved - usage_.reserved);
    throw;
  }
  blocks_[allocation.address] = {allocation.id, footprint};
  held_ += footprint;
  usage_.reserved = reserved;
  usage_.reserved_peak = std::max(usage_.reserved_peak, reserved);
  return allocation.address;
}

bool Pool::queue_free(const Allocation& allocation, uint64_t stream) {
  const std::scoped_lock lock(mutex_);
  const auto found = blocks_.find(allocation.address);
  if (found == blocks_.end()) return false;
  Block& block = found->second;
  if (block.id != allocation.id || block.free_queued) return false;
  block.free_queued = true;
  block.stream = stream;
  queued_.emplace(stream, block.footprint, allocation.address);
  usage_.used -= allocation.size;
  return true;
}

void Pool::finish_free(const Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  const auto found = blocks_.find(allocation.address);
  if (found == blocks_.end() || found->second.id != allocation.id) return;
  const Block block = found->second;
  blocks_.erase(found);
  queued_.erase({block.stream, block.footprint, allocation.address});
  space_.release(allocation.address, block.id);
  held_ -= block.footprint;
  shrink(policy_.release_threshold);
}

void Pool::shrink(uint64_t keep) {
  const uint64_t reserved = std::min(usage_.reserved, whole_pages(std::max(held_, keep)));
  space_.refund(device_, usage_.reserved - reserved);
  usage_.reserved = reserved;
}

void Pool::trim(uint64_t keep) {
  const std::scoped_lock lock(mutex_);
  shrink(keep);
}

bool Pool::empty() const {
  const std::scoped_lock lock(mutex_);
  return blocks_.empty();
}

bool Pool::has_queued_frees() const {
  const std::scoped_lock lock(mutex_);
  return !queued_.empty();
}

Pool::Usage Pool::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

void Pool::reset_used_peak() {
  const std::scoped_lock lock(mutex_);
  usage_.used_peak = usage_.used;
}

void Pool::reset_reserved_peak() {
  const std::scoped_lock lock(mutex_);
  usage_.reserved_peak = usage_.reserved;
}

Pool::Policy Pool::policy() const {
  const std::scoped_lock lock(mutex_);
  return policy_;
}

void Pool::set_policy(const Policy& policy) {
  const std::scoped_lock lock(mutex_);
  policy_ = policy;
  shrink(policy.release_threshold);
}

void Pool::set_access(std::span<const AccessGrant> grants) {
  for (const auto& [device, read, write] : grants) {
    const bool possible =
        device == device_
            ? write
            : !read || machine::can_access_peer(space_.card(device), space_.card(device_));
    require(possible, Status::InvalidDevice,
            "device {} cannot have that access to a pool on device {}", device, device_);
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [device, read, write] : grants) {
    readers_ = with_device(readers_, device, read);
    writers_ = with_device(writers_, device, write);
  }
  space_.grant_pool(handle_, readers_, writers_);
}

DeviceSet Pool::readers() const {
  const std::scoped_lock lock(mutex_);
  return readers_;
}

DeviceSet Pool::writers() const {
  const std::scoped_lock lock(mutex_);
  return writers_;
}

}  // namespace softwarp::device
