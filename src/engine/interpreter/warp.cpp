#include "engine/interpreter/warp.h"

#include "engine/interpreter/instrumentation.h"
#include "support/message.h"

namespace softwarp::engine::interpreter {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): ready_ is filled as it is used.
Warp::Warp(BlockState& state, uint32_t number, std::byte* registers, std::byte* local_memory)
    : block(state),
      index(number),
      local(local_memory),
      banks_{reinterpret_cast<uintptr_t>(registers),
             reinterpret_cast<uintptr_t>(state.code.constants()) - kConstantSlot},
      earliest_ready_(state.code.end()) {}

const Step* Warp::begin_turn() {
  if (!deferred.empty() && (wake_time == 0 || monotonic_time() >= wake_time)) {
    for (const LaneGroup& group : deferred) make_ready(group.step, group.lanes);
    deferred.clear();
    wake_time = 0;
  }
  const Step* step = next_group();
  return block.observer ? block.observer->on_resume(step, *this) : step;
}

void Warp::run() {
  for (const Step* step = begin_turn(); step != nullptr;) step = step->run(step, *this);
}

uint64_t Warp::get(Slot slot, ir::Type type, uint32_t lane) const {
  if (type == ir::Type::Pred) return *at<Mask>(slot) >> lane & 1;
  return type == ir::Type::B64 ? at<uint64_t>(slot)[lane] : at<uint32_t>(slot)[lane];
}

void Warp::set(Slot slot, ir::Type type, uint32_t lane, uint64_t bits) const {
  if (type == ir::Type::B64) {
    at<uint64_t>(slot)[lane] = bits;
  } else {
    at<uint32_t>(slot)[lane] = static_cast<uint32_t>(bits);
  }
}

void Warp::make_ready(const Step* step, Mask lanes) {
  LaneGroup* const end = ready_.data() + ready_count_;
  LaneGroup* place = end;
  while (place != ready_.data() && place[-1].step < step) --place;
  if (place != ready_.data() && place[-1].step == step) {
    place[-1].lanes |= lanes;
  } else if (lanes != 0) {
    LaneGroup next{step, lanes};
    for (; place != end; ++place) std::swap(*place, next);
    *end = next;
    ++ready_count_;
    earliest_ready_ = next.step;
  }
}

const Step* Warp::next_group() {
  if (ready_count_ == 0) return nullptr;
  const LaneGroup group = ready_[--ready_count_];
  earliest_ready_ = ready_count_ == 0 ? block.code.end() : ready_[ready_count_ - 1].step;
  active = group.lanes;
  return group.step;
}

Dim3 Warp::thread_position(uint32_t lane) const {
  return block.grid.launch.block.position(block.order.thread_at(index * kWarpSize + lane));
}

void Warp::fault(const Step* step, uint32_t lane, Status status, std::string_view cause) const {
  if (block.observer) block.observer->on_fault(*this, step, lane, status, cause);
  const Dim3 thread = thread_position(lane);
  throw Error(status, "kernel '{}', block ({},{},{}), thread ({},{},{}): {} ({})",
              demangle(block.grid.kernel.name), block.position.x, block.position.y,
              block.position.z, thread.x, thread.y, thread.z, cause, block.code.source(step));
}

void Warp::report_missing_lanes(const Step* step) const {
  fault(step, first_lane(active), Status::IllegalInstruction,
        fmt::format("a tensor-core instruction needs all 32 lanes of the warp, but only those in "
                    "{:#010x} reach it",
                    active));
}

}  // namespace softwarp::engine::interpreter
