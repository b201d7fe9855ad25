#include <algorithm>
#include <array>
#include <atomic>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/memory.h"
#include "ir/lane_op.h"
#include "support/shuffle.h"

namespace softwarp::engine::interpreter {
namespace {

Window check_atomic(const LaneAccess& access) {
  const Window window = access.check(Access::Write);
  if (window.space == ir::Space::Local) {
    access.warp.fault(access.step, access.lane, Status::InvalidAddressSpace,
                      "atomic operation on local memory");
  }
  return window;
}

/// Returns the old value. Unlike std::atomic_ref, this needs no library, and never takes a lock.
#ifdef __x86_64__
[[gnu::target("cx16")]]
#endif
__uint128_t compare_and_swap(__uint128_t* memory, __uint128_t expected, __uint128_t desired) {
  return __sync_val_compare_and_swap(memory, expected, desired);
}

/// Exchange or CompareAndSwap of 128 bits. Each operand, and the result, is a low and a high half.
void swap_lanes(const Step* step, Warp& warp, const ir::Instruction& atomic) {
  for_each_lane(warp.active, [&](uint32_t lane) {
    const LaneAccess access = LaneAccess::of(step, warp, lane, sizeof(__uint128_t));
    const Window window = check_atomic(access);
    auto* memory = reinterpret_cast<__uint128_t*>(window.host + (access.address - window.begin));
    const auto operand = [&](size_t low) {
      return __uint128_t{warp.at<uint64_t>(step->operands[low + 1])[lane]} << 64 |
             warp.at<uint64_t>(step->operands[low])[lane];
    };
    const __uint128_t desired = operand(atomic.operands.size() - 2);
    __uint128_t expected = operand(1);
    __uint128_t old = compare_and_swap(memory, expected, desired);
    while (atomic.combine == ir::Op::Exchange && old != expected) {
      expected = old;
      old = compare_and_swap(memory, expected, desired);
    }
    warp.block.changes += old == expected && old != desired ? 1 : 0;
    warp.at<uint64_t>(step->results[0])[lane] = static_cast<uint64_t>(old);
    warp.at<uint64_t>(step->results[1])[lane] = static_cast<uint64_t>(old >> 64);
  });
}

/// Under --shuffle, the lanes of a floating-point sum take effect in the seed's order.
template <class Update>
void for_each_lane_in_order(const Step* step, const Warp& warp, const ir::Instruction& atomic,
                            const Update& update) {
  const std::optional<Shuffle>& shuffle = warp.block.grid.shuffle;
  const bool rounds = atomic.combine == ir::Op::FloatAdd || atomic.combine == ir::Op::AddF16x2 ||
                      atomic.combine == ir::Op::AddBf16x2;
  if (!shuffle || !rounds) return for_each_lane(warp.active, update);
  std::array<uint8_t, kWarpSize> lanes{};
  size_t count = 0;
  for_each_lane(warp.active, [&](uint32_t lane) { lanes[count++] = static_cast<uint8_t>(lane); });
  const std::span order = std::span(lanes).first(count);
  SplitMix(shuffle->seed + warp.block.code.number(step), warp.block.index * kWarpSize + warp.index)
      .derange(order);
  std::ranges::for_each(order, update);
}

template <class T>
void update_lanes(const Step* step, Warp& warp, const ir::Instruction& atomic) {
  using Register = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const ir::Type type = atomic.results[0].type;
  const ir::Evaluator combine = ir::lane_op_info(atomic.combine, type).evaluate;
  const ir::Evaluator flush = ir::lane_op_info(ir::Op::Flush, type).evaluate;
  const auto* second = warp.at<Register>(step->operands[1]);
  const auto* third = warp.at<Register>(step->operands[atomic.operands.size() - 1]);

  for_each_lane_in_order(step, warp, atomic, [&](uint32_t lane) {
    const LaneAccess access = LaneAccess::of(step, warp, lane, sizeof(T));
    const Window window = check_atomic(access);
    T& memory = *reinterpret_cast<T*>(window.host + (access.address - window.begin));
    const auto b = static_cast<T>(second[lane]);
    // The manual: atom.add.f32 flushes subnormals in global memory, but not in shared memory.
    const bool flushes = atomic.flush && window.space == ir::Space::Global;
    const auto next = [&](T old) {
      return static_cast<T>(flushes ? flush(combine(flush(old, 0, 0), flush(b, 0, 0), 0), 0, 0)
                                    : combine(old, b, third[lane]));
    };

    T old;
    T updated;
    if (window.space == ir::Space::Shared) {  // Only this host thread runs the block.
      old = memory;
      memory = updated = next(old);
    } else if (atomic.combine == ir::Op::Add) {
      old = std::atomic_ref(memory).fetch_add(b);
      updated = old + b;
    } else {
      const std::atomic_ref cell(memory);
      old = cell.load();
      do {
        updated = next(old);
      } while (updated != old && !cell.compare_exchange_weak(old, updated));
    }
    warp.block.changes += updated != old ? 1 : 0;
    warp.at<Register>(step->results[0])[lane] = old;
  });
}

}  // namespace

const Step* run_atomic(const Step* step, Warp& warp) {
  const ir::Instruction& atomic = warp.block.code.instruction(step);
  switch (atomic.element_bytes * atomic.results.size()) {
    case 2: update_lanes<uint16_t>(step, warp, atomic); break;
    case 4: update_lanes<uint32_t>(step, warp, atomic); break;
    case 8: update_lanes<uint64_t>(step, warp, atomic); break;
    default: swap_lanes(step, warp, atomic);
  }
  return step + 1;
}

const Step* run_fence(const Step* step, Warp& warp) {
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer does not model fences; a shared counter orders at least as much.
  static std::atomic<int> counter;
  counter.fetch_add(warp.block.code.instruction(step).ordered ? 1 : 0);
#else
  if (warp.block.code.instruction(step).ordered) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
  } else {
    std::atomic_thread_fence(std::memory_order_acq_rel);
  }
#endif
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
