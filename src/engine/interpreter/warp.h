#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/interpreter/code.h"
#include "engine/interpreter/pending_copies.h"
#include "engine/interpreter/prefetch_queue.h"
#include "engine/interpreter/step.h"
#include "engine/launch/grid.h"
#include "engine/launch/region_cache.h"
#include "ir/thread_order.h"
#include "support/dim3.h"
#include "support/error.h"

namespace softwarp::engine::interpreter {

struct AsyncState;
class BlockObserver;

/// When a block stops to let the scheduler count its time, or move it to compiled code.
struct Pausing {
  /// It pauses after this many more backward jumps, at the first that leads to one of the `points`,
  /// or after this many more barriers.
  uint64_t jumps = UINT64_MAX;
  uint64_t barriers = UINT64_MAX;
  const std::vector<bool>* points = nullptr;  ///< By step. If null, any will do.
  bool paused = false;
  bool yielded = false;  ///< Whether a warp has waited for something in vain.
};

/// What the warps of a block have in common.
struct BlockState {
  const Grid& grid;
  const Code& code;
  RegionCache& regions;
  std::byte* shared = nullptr;
  uint64_t index = 0;
  Dim3 position{};
  uint64_t changes = 0;  ///< Counts steps that changed memory, to tell progress from spinning.
  /// The texture and surface objects that it has used, by handle.
  std::vector<std::pair<uint64_t, std::shared_ptr<const Texture>>> textures{};
  std::span<Warp> warps{};
  std::span<BlockState* const> cluster{};  ///< By rank.
  uint32_t rank = 0;
  bool ended = false;                         ///< It has ended, but its cluster has not.
  uint32_t compiled_warps = 0;                ///< The live ones, while compiled code has the block.
  std::shared_ptr<AsyncState> async_state{};  ///< Made on first use.
  std::shared_ptr<BlockObserver> observer{};  ///< Null unless the kernel is instrumented.
  PrefetchQueue* prefetches = nullptr;        ///< Its cluster's.
  Pausing pausing{};
  ir::ThreadOrder order{};  ///< The card's, except in a call from compiled code.
};

/// Lanes that are at the same step.
struct LaneGroup {
  const Step* step;
  Mask lanes;
};

/// 32 threads as a resumable state machine. Each live lane is active, ready to run, deferred (it
/// has yielded in a spin loop or a sleep), or parked at a collective or a barrier.
class Warp {
 public:
  Warp(BlockState& state, uint32_t number, std::byte* registers, std::byte* local_memory);

  /// Runs until no lane can go on.
  void run();
  /// Wakes the lanes that have yielded or slept, and returns the first step of run(), or null.
  const Step* begin_turn();

  /// The values of all lanes in a slot.
  template <class T>
  [[nodiscard]] T* at(Slot slot) const {
    return reinterpret_cast<T*>(banks_[slot & kConstantSlot] + slot);
  }
  /// The same for a list of slots, in a form that vectorises without gathers.
  template <class T>
  void find_all(const Slot* slots, size_t count, T** out) const {
    const auto [registers, constants] = banks_;
    for (size_t i = 0; i < count; ++i) {
      const uintptr_t slot = slots[i];
      out[i] = reinterpret_cast<T*>(((slot & kConstantSlot) != 0 ? constants : registers) + slot);
    }
  }
  [[nodiscard]] uint64_t get(Slot slot, ir::Type type, uint32_t lane) const;
  void set(Slot slot, ir::Type type, uint32_t lane, uint64_t bits) const;

  /// Moves the active lanes to `target`, unless others wait there or earlier and so come first.
  const Step* go_to(const Step* target) {
    if (target < earliest_ready_) return target;
    make_ready(target, active);
    return next_group();
  }
  /// Ends the whole warp's turn. In its next one, the active lanes run `step` again.
  const Step* yield(const Step* step) {
    make_ready(step, active);
    has_yielded = true;
    return nullptr;
  }
  void make_ready(const Step* step, Mask lanes);
  /// Activates the earliest ready lanes and returns their step, or null if there are none.
  const Step* next_group();
  /// The lanes that are ready to run, latest first.
  [[nodiscard]] std::span<const LaneGroup> ready() const { return {ready_.data(), ready_count_}; }

  [[nodiscard]] Dim3 thread_position(uint32_t lane) const;
  [[noreturn]] void fault(const Step* step, uint32_t lane, Status status,
                          std::string_view cause) const;
  void require_all_lanes(const Step* step) const {
    if (active != kAllLanes) report_missing_lanes(step);
  }

  Mask active = 0;
  Mask alive = 0;
  BlockState& block;
  const uint32_t index;
  /// Interleaved by words, as on a card: word w of lane l is word 32 w + l.
  std::byte* const local;

  std::vector<LaneGroup> deferred;
  std::vector<LaneGroup> at_collective;
  std::vector<LaneGroup> at_barrier;
  PendingCopies copies;
  std::array<uint32_t, kWarpSize> commits{};

  bool has_yielded = false;
  bool has_waited_for_mbarrier = false;  ///< For one turn, after which a test may fail.
  uint64_t cluster_arrivals = 0;
  uint32_t spin_budget_used = 0;
  uint64_t changes_seen = 0;
  uint64_t wake_time = 0;  ///< Deferred lanes sleep until then.

 private:
  [[noreturn]] void report_missing_lanes(const Step* step) const;

  std::array<uintptr_t, 2> banks_;
  const Step* earliest_ready_;
  uint32_t ready_count_ = 0;
  std::array<LaneGroup, kWarpSize> ready_;  ///< Latest first. No lane is in two.
};

}  // namespace softwarp::engine::interpreter
