#include <atomic>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/memory.h"
#include "ir/lane_op.h"

namespace softwarp::engine::interpreter {
namespace {

template <class T>
void update_lanes(const Step* step, Warp& warp, const ir::Instruction& atomic) {
  using Register = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const ir::Type type = atomic.results[0].type;
  const ir::Evaluator combine = ir::lane_op_info(atomic.combine, type).evaluate;
  const ir::Evaluator flush = ir::lane_op_info(ir::Op::Flush, type).evaluate;
  const auto* second = warp.at<Register>(step->operands[1]);
  const auto* third = warp.at<Register>(step->operands[atomic.operands.size() - 1]);

  for_each_lane(warp.active, [&](uint32_t lane) {
    const LaneAccess access = LaneAccess::of(step, warp, lane, sizeof(T));
    const Window window = access.check(Access::Write);
    if (window.space == ir::Space::Local) {
      warp.fault(step, lane, Status::InvalidAddressSpace, "atomic operation on local memory");
    }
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
    if (window.space == ir::Space::Shared) {  // Only this thread runs the block.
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
  switch (atomic.element_bytes) {
    case 2: update_lanes<uint16_t>(step, warp, atomic); break;
    case 4: update_lanes<uint32_t>(step, warp, atomic); break;
    default: update_lanes<uint64_t>(step, warp, atomic);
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
