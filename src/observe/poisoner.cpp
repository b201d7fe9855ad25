#include "observe/poisoner.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "device/base/dry_run.h"
#include "device/base/listener.h"
#include "device/base/process_state.h"
#include "device/memory/process_memory.h"
#include "device/streams/stream.h"
#include "support/device_address.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/shuffle.h"

namespace softwarp::observe {
namespace {

using device::Allocation;

// Poison commits host memory, which a program that leaves most of a card untouched may not have.
constexpr uint64_t kMaxPerAllocation = uint64_t{64} << 20;
constexpr uint64_t kMaxPerProcess = uint64_t{1} << 30;

/// Writes at most `limit` bytes, rounded up to a few words.
void poison_ends(uint64_t address, uint64_t bytes, uint64_t limit) {
  auto* const memory = host_pointer<std::byte>(address);
  if (bytes <= limit) return poison(memory, bytes);
  const uint64_t tail = (bytes - limit / 2) / sizeof(uint64_t) * sizeof(uint64_t);
  poison(memory, limit / 2);
  poison(memory + tail, bytes - tail);
}

class Poisoner final : public device::Listener {
 public:
  void started(const machine::Machine& /*machine*/) override {
    device::notify(&Listener::noted,
                   fmt::format("the run was shuffled with seed {}", shuffle_seed().value_or(0)));
  }

  void allocated(const Allocation& allocation) override {
    using device::Origin;
    const bool is_fresh = allocation.origin == Origin::Program ||
                          allocation.origin == Origin::Pool || allocation.origin == Origin::Graph;
    if (!is_fresh || allocation.on_host() || allocation.renewed || device::dry_run()) return;
    const uint64_t limit = std::min(allocation.size, kMaxPerAllocation);
    if (charge(allocation.address, limit)) poison_ends(allocation.address, allocation.size, limit);
  }

  /// Work that is queued may still use the block's last owner's data.
  void allocated_in(device::Stream* stream, uint64_t address) override {
    const auto allocation = device::process_memory().space().find(address);
    if (!allocation || !allocation->renewed || device::dry_run()) return;
    const uint64_t bytes = allocation->size;
    if (charge(address, std::min(bytes, kMaxPerAllocation)))
      stream->notify([address, bytes] { poison_ends(address, bytes, kMaxPerAllocation); });
  }

  void freed(const Allocation& allocation) override {
    const std::scoped_lock lock(mutex_);
    if (const auto entry = charges_.extract(allocation.address)) total_ -= entry.mapped();
  }

 private:
  bool charge(uint64_t address, uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (total_ + bytes > kMaxPerProcess) return false;
    total_ += charges_[address] = bytes;
    return true;
  }

  std::mutex mutex_;
  std::unordered_map<uint64_t, uint64_t> charges_;  ///< Of live allocations, by address.
  uint64_t total_ = 0;
};

}  // namespace

void start_poisoning() {
  if (!env::kShuffle.text().empty()) device::add_listener(device::global<Poisoner>());
}

}  // namespace softwarp::observe
