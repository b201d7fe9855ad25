#include "engine/interpreter/check/races.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/interpreter/check/bounds.h"

namespace softwarp::engine::interpreter {
namespace {

constexpr uint32_t kThreadMask = 1023;
constexpr uint32_t kOrdered = 1024;
constexpr uint32_t kStepShift = 11;
constexpr size_t kMaxBufferedReads = 4096;

uint32_t step_number(const WarpAccess<uint32_t>& access) {
  return static_cast<uint32_t>(access.step - access.warp->block.code.step(0));
}

void join(std::array<uint32_t, kWarpSize>& clocks, const std::array<uint32_t, kWarpSize>& others) {
  for (size_t i = 0; i < kWarpSize; ++i) clocks[i] = std::max(clocks[i], others[i]);
}

}  // namespace

RaceDetector::RaceDetector(const BlockState& block, Findings& findings)
    : block_(block),
      findings_(findings),
      cell_shift_(std::countr_zero(block.code.narrowest_shared_access())) {}

void RaceDetector::synchronize_block() {
  if (now_ > 1U << 31) {
    now_ = 0;
    cells_.clear();
    lane_clocks_.clear();
    warp_clocks_ = {};
    object_clocks_ = {};
  }
  epoch_ = ++now_;
  written_ = false;
  buffered_reads_.clear();
}

void RaceDetector::synchronize_lanes(const Warp& warp, Mask lanes, const Mask* members) {
  ++now_;
  const Mask first_members = members[first_lane(lanes)];
  if ((first_members & warp.alive) == warp.alive) {
    warp_clocks_[warp.index][warp.index] = now_;
    return;
  }
  lane_clocks_.resize(size_t{block_.grid.warps_per_block} * kWarpSize);
  for_each_lane(lanes, [&](uint32_t lane) {
    Clocks& clocks = lane_clocks_[warp.index * kWarpSize + lane];
    for_each_lane(members[lane], [&](uint32_t other) { clocks[other] = now_; });
  });
}

void RaceDetector::release(uint32_t warp, uint32_t sync_object) {
  join(object_clocks_[sync_object], warp_clocks_[warp]);
  object_clocks_[sync_object][warp] = ++now_;
}

void RaceDetector::acquire(uint32_t warp, uint32_t sync_object) {
  join(warp_clocks_[warp], object_clocks_[sync_object]);
}

void RaceDetector::check(const WarpAccess<uint32_t>& access) {
  if (!access.writes && !written_) {
    if (buffered_reads_.size() == kMaxBufferedReads) record_buffered_reads();
    buffered_reads_.emplace_back(access, now_);
    return;
  }
  if (!written_) record_buffered_reads();
  written_ = true;
  access.writes ? record<true, true>(access, now_) : record<false, true>(access, now_);
}

void RaceDetector::record_buffered_reads() {
  cells_.resize(block_.grid.shared_bytes >> cell_shift_);
  for (const Read& read : buffered_reads_) record<false, false>(read.access, read.time);
  buffered_reads_.clear();
}

template <bool Writes, bool Checks>
void RaceDetector::record(const WarpAccess<uint32_t>& access, uint32_t time) {
  const uint32_t first = step_number(access) << kStepShift | (access.ordered ? kOrdered : 0) |
                         access.warp->index * kWarpSize;
  const uint32_t count = access.bytes >> cell_shift_;
  const uint32_t epoch = epoch_;
  const uint32_t shift = cell_shift_;
  ShadowCell* const cells = cells_.data();
  for (Mask rest = access.lanes; rest != 0; rest &= rest - 1) {
    const uint32_t lane = first_lane(rest);
    const Record own{time, first + lane};
    const auto may_conflict = [&](Record other) {
      return other.time >= epoch && ((other.who ^ own.who) & kThreadMask) != 0 &&
             (other.who & own.who & kOrdered) == 0;
    };
    ShadowCell* cell = cells + (access.addresses[lane] >> shift);
    for (const ShadowCell* end = cell + count; cell != end; ++cell) {
      if (Checks && may_conflict(cell->write)) compare(access, lane, cell->write, true);
      if (Writes) {
        if (may_conflict(cell->first_read)) compare(access, lane, cell->first_read, false);
        if (may_conflict(cell->other_read)) compare(access, lane, cell->other_read, false);
        *cell = {own, {}, {}};
      } else if (cell->first_read.time < epoch ||
                 ((cell->first_read.who ^ own.who) & kThreadMask) == 0) {
        cell->first_read = own;
      } else {
        cell->other_read = own;
      }
    }
  }
}

/// A write of the value that is already there is benign, as when many threads set one flag. Within
/// one instruction the earlier lane has not stored yet, so its operand is compared instead.
bool RaceDetector::stores_what_is_there(const WarpAccess<uint32_t>& access, uint32_t lane,
                                        Record earlier) const {
  const ir::Instruction& store = block_.code.instruction(access.step);
  if (store.op != ir::Op::Store) return false;
  const uint32_t other = earlier.who % kWarpSize;
  const bool together = (earlier.who & kThreadMask) / kWarpSize == access.warp->index &&
                        other < lane && (access.lanes >> other & 1) != 0 &&
                        access.addresses[other] == access.addresses[lane];
  const std::byte* memory = block_.shared + access.addresses[lane];
  for (size_t i = 1; i < store.operands.size(); ++i, memory += store.element_bytes) {
    const auto value_of = [&](uint32_t which) {
      return access.warp->get(access.step->operands[i], store.operands[i].type, which);
    };
    const uint64_t own = value_of(lane);
    const uint64_t others_value = value_of(other);
    const void* there = together ? static_cast<const void*>(&others_value) : memory;
    if (std::memcmp(&own, there, store.element_bytes) != 0) return false;
  }
  return true;
}

void RaceDetector::compare(const WarpAccess<uint32_t>& access, uint32_t lane, Record earlier,
                           bool was_write) {
  const uint32_t warp = access.warp->index;
  const uint32_t thread = earlier.who & kThreadMask;
  const bool in_warp = thread / kWarpSize == warp;
  if (earlier.time < warp_clocks_[warp][thread / kWarpSize]) return;
  if (in_warp && !lane_clocks_.empty() &&
      earlier.time < lane_clocks_[warp * kWarpSize + lane][thread % kWarpSize]) {
    return;
  }
  if (was_write && access.writes && stores_what_is_there(access, lane, earlier)) return;
  findings_.add("race", *access.warp, access.step, lane, [&] {
    const Step* other = block_.code.step(earlier.who >> kStepShift);
    return Findings::Details{
        fmt::format("{} races with a {} by {} at {}; no {} is between them", access.name(),
                    was_write ? "write" : "read", Findings::thread(block_, thread),
                    block_.code.source(other), in_warp ? "__syncwarp()" : "__syncthreads()"),
        describe_shared(block_.grid, access.addresses[lane])};
  });
}

}  // namespace softwarp::engine::interpreter
