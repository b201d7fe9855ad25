#include "engine/scheduler.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "engine/interpreter/cluster.h"
#include "engine/jit/tier_switch.h"
#include "engine/launch/block_order.h"
#include "engine/launch/region_cache.h"
#include "engine/pool/workers.h"
#include "support/float_environment.h"

namespace softwarp::engine {
namespace {

constexpr uint64_t kMaxClaim = 2048;

uint64_t count_clusters(const Grid& grid) {
  return grid.launch.grid.volume() / grid.launch.cluster.volume();
}

/// In a cluster launch, each "block" here is a cluster.
class Scheduler {
 public:
  Scheduler(Grid& grid, const interpreter::Code& code, const jit::Selection& variants,
            uint32_t workers)
      : grid_(grid),
        code_(code),
        variants_(variants),
        blocks_(count_clusters(grid)),
        workers_(workers) {
    if (grid.shuffle) order_.emplace(blocks_, grid.shuffle->seed);
  }

  /// With `until_compiled`, it may also return once there is machine code.
  void work(bool until_compiled) noexcept {
    const DefaultFloatEnvironment float_environment;
    try {
      run_until_done(until_compiled);
    } catch (...) {
      if (!grid_.failed.exchange(true)) fault_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (fault_) std::rethrow_exception(fault_);
  }

 private:
  /// A worker runs one block at a time. When blocks stall, waiting for something outside
  /// themselves, it runs them round-robin, and starts another block after every second stall, up to
  /// the number that the card holds at once.
  void run_until_done(bool until_compiled) {
    RegionCache regions(grid_);
    std::list<interpreter::Cluster> resident;
    std::list<interpreter::Cluster> finished;
    jit::TierSwitch tiers(grid_, code_, variants_);
    Claim claim;
    uint64_t stalls = 0;
    bool overtakes = order_ && hold_first_block(resident, regions);
    while (!grid_.failed.load(std::memory_order_relaxed)) {
      if (until_compiled && resident.empty() && !variants_.is_cold())
        return order_->give_back(claim);
      const bool is_stalled = stalls != 0 && stalls % 2 == 0 && has_room();
      const bool starts_another = std::exchange(overtakes, false) || is_stalled;
      if ((resident.empty() || starts_another) &&
          (order_ ? refill_shuffled(claim, is_stalled, tiers) : refill(claim))) {
        if (finished.empty()) finished.emplace_back(grid_, code_, regions);
        if (tiers.start(finished.front(), claim.next, claim.end)) {
          stalls = 0;
          continue;
        }
        if (!resident.empty()) ++extra_blocks_;
        resident.splice(resident.begin(), finished, finished.begin());
      }
      if (resident.empty()) return;
      if (tiers.run(resident.front())) {
        finished.splice(finished.begin(), resident, resident.begin());
        if (!resident.empty()) --extra_blocks_;
        stalls = 0;
      } else {
        if (grid_.environment.cancelled()) {
          // The fault that ended the context has been reported already.
          throw Error(Status::LaunchFailure, "another launch in the context has faulted").quiet();
        }
        resident.splice(resident.end(), resident, resident.begin());
        if (++stalls % (2 * resident.size()) == 0) back_off(stalls / resident.size());
      }
    }
  }

  /// A block that has started out of turn takes no place from those that a card would hold.
  [[nodiscard]] bool has_room() const {
    return extra_blocks_ < grid_.launch.resident_blocks + (order_ ? workers_ + 1 : 0);
  }

  /// Runs a block up to the middle of a read-modify-write. Returns whether it has not ended.
  bool hold_first_block(std::list<interpreter::Cluster>& resident, RegionCache& regions) {
    const std::optional<uint32_t> step = grid_.shuffle->shared_update;
    if (!step || grid_.launch.cluster.volume() > 1) return false;
    Claim claim = order_->take(false);
    resident.emplace_back(grid_, code_, regions).start(claim.next++);
    order_->give_back(claim);
    if (resident.front().first().run_until(code_.step(*step))) resident.clear();
    return !resident.empty();
  }

  /// A card starts blocks in the grid's order, and look-back scans rely on it. So while a block is
  /// stalled, the lowest one is next. In a cooperative grid all are resident, and any will do.
  bool refill_shuffled(Claim& claim, bool is_stalled, jit::TierSwitch& tiers) {
    const bool lowest = is_stalled && !grid_.launch.cooperative;
    if (claim.next < claim.end && !lowest) return true;
    order_->give_back(claim);
    claim = order_->take(lowest);
    if (!grid_.shuffle->is_serial) tiers.forget_history();
    return claim.next < claim.end;
  }

  bool refill(Claim& claim) {
    if (claim.next < claim.end) return true;
    // Claims shrink as the grid runs out, so that the workers end together. A block that is claimed
    // but not started would keep others waiting.
    const uint64_t left = blocks_ - std::min(blocks_, unclaimed_.load(std::memory_order_relaxed));
    const uint64_t batch =
        code_.may_wait() ? 1 : std::clamp<uint64_t>(left / workers_ / 4, 1, kMaxClaim);
    claim.next = unclaimed_.fetch_add(batch, std::memory_order_relaxed);
    claim.end = std::min(claim.next + batch, blocks_);
    return claim.next < claim.end;
  }

  /// The thread that is being waited for may need this core.
  void back_off(uint64_t rounds) {
    if (rounds % 256 == 0) {
      grid_.environment.waits();
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    } else {
      std::this_thread::yield();
    }
  }

  Grid& grid_;
  const interpreter::Code& code_;
  const jit::Selection& variants_;
  const uint64_t blocks_;
  const uint32_t workers_;
  std::optional<BlockOrder> order_;  ///< Under --shuffle.
  std::exception_ptr fault_;
  alignas(64) std::atomic<uint64_t> unclaimed_ = 0;
  std::atomic<uint32_t> extra_blocks_ = 0;  ///< Resident beyond each worker's first.
};

}  // namespace

void run_blocks(Grid& grid, const interpreter::Code& code, const jit::Selection& variants) {
  const uint32_t limit = grid.shuffle && grid.shuffle->is_serial ? 1 : worker_count();
  const auto workers = static_cast<uint32_t>(std::clamp<uint64_t>(count_clusters(grid), 1, limit));
  Scheduler scheduler(grid, code, variants, workers);
  // Under --shuffle, which blocks are interpreted must not depend on a race between workers.
  if (grid.shuffle && workers > 1 && variants.is_cold()) scheduler.work(true);
  share_work(workers - 1, [&] { scheduler.work(false); });
  scheduler.rethrow();
}

}  // namespace softwarp::engine
