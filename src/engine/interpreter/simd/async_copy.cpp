#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/interpreter/memory.h"
#include "engine/interpreter/simd/vectors.h"
#include "support/align.h"
#include "support/device_address.h"

// cp.async. A copy is checked at once, but made only when it is waited for, so that a missing wait
// shows as a wrong result.

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

template <uint32_t Bytes>
void copy_lanes(std::byte* shared, const PendingCopy& copy, Mask lanes) {
  const auto source = [&, base = copy.base](size_t lane) {
    return std::bit_cast<const void*>(base + copy.sources[lane]);
  };
  const auto whole = [&](size_t lane) {
    std::memcpy(shared + copy.targets[lane], source(lane), Bytes);
  };
  if ((lanes & ~copy.partial) == kAllLanes) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kWarpSize; ++lane) whole(lane);
    return;
  }
  for_each_lane(lanes & ~copy.partial, whole);
  for_each_lane(lanes & copy.partial, [&](uint32_t lane) {
    std::memset(shared + copy.targets[lane], 0, Bytes);
    if (copy.sizes[lane] != 0)
      std::memcpy(shared + copy.targets[lane], source(lane), copy.sizes[lane]);
  });
}

/// The lanes in which `values` is at most `limit`.
template <class Values>
Mask lanes_at_most(Values values, uint32_t limit) {
  Mask lanes = 0;
  for (size_t i = 0; i < kWarpSize; i += kWidth) lanes |= mask_at_most(values(i), limit) << i;
  return lanes;
}

/// Makes the copies of these lanes that are more than `age` commits old.
void complete(Warp& warp, Mask waiting, int64_t age) {
  PendingCopies& copies = warp.copies;
  // An older copy is due whenever a newer one is.
  for (size_t i = 0; i < copies.size() && waiting != 0; ++i) {
    PendingCopy& copy = copies[i];
    const auto commits_since = [&](size_t lane) {
      return load_vector<Words>(&warp.commits[lane]) - copy.group;
    };
    if (age >= 0) waiting &= ~(copy.lanes & lanes_at_most(commits_since, age));
    const Mask lanes = waiting & copy.lanes;
    if (lanes == 0) continue;
    if (copy.bytes == 16) copy_lanes<16>(warp.block.shared, copy, lanes);
    if (copy.bytes == 8) copy_lanes<8>(warp.block.shared, copy, lanes);
    if (copy.bytes == 4) copy_lanes<4>(warp.block.shared, copy, lanes);
    copy.lanes &= ~lanes;
    ++warp.block.changes;
  }
  copies.drop_finished();
}

/// Faults unless the lanes' addresses are valid.
template <uint32_t Bytes, class Address>
void check(const Step* step, const Warp& warp, Mask lanes, const Address* addresses) {
  constexpr bool kIsShared = sizeof(Address) == sizeof(uint32_t);
  constexpr ir::Space kSpace = kIsShared ? ir::Space::Shared : ir::Space::Global;
  constexpr Access kAccess = kIsShared ? Access::Write : Access::Read;
  if (lanes == 0) return;
  const Window window = window_for(step, warp, kSpace, addresses[first_lane(lanes)], kAccess);
  // Rotated, an address that is not aligned is large. The active lanes are looked at only if any
  // is.
  constexpr int kShift = std::countr_zero(Bytes);
  const auto begin = static_cast<Address>(align_up(window.begin, Bytes));
  Address highest = 0;
  for (size_t i = 0; i < kWarpSize; ++i) {
    const Address offset = addresses[i] - begin;
    highest =
        std::max<Address>(highest, offset >> kShift | offset << (8 * sizeof(Address) - kShift));
  }
  const uint64_t end = window.begin + window.size;
  if (end >= begin + Bytes && highest <= (end - begin - Bytes) >> kShift) return;
  for_each_lane(lanes, [&](uint32_t lane) {
    if (addresses[lane] % Bytes == 0 && window.holds(addresses[lane], Bytes)) return;
    static_cast<void>(LaneAccess{step, warp, lane, kSpace, addresses[lane], Bytes}.check(kAccess));
  });
}

template <uint32_t Bytes>
[[gnu::flatten]] const Step* start(const Step* step, Warp& warp) {
  const uint32_t* targets = warp.at<uint32_t>(step->operands[0]);
  const uint64_t* sources = warp.at<uint64_t>(step->operands[1]);
  const uint32_t* sizes = warp.at<uint32_t>(step->operands[2]);
  const auto size_at = [=](size_t i) { return load_vector<Words>(sizes + i); };
  const Mask partial = lanes_at_most(size_at, Bytes - 1);
  const Mask reading = warp.active & ~(partial != 0 ? lanes_at_most(size_at, 0) : 0);
  check<Bytes>(step, warp, warp.active, targets);
  check<Bytes>(step, warp, reading, sources);

  for (Mask rest = warp.active; rest != 0;) {
    if (warp.copies.size() == PendingCopies::kCapacity) complete(warp, kAllLanes, -1);
    const uint32_t first = first_lane((rest & reading) != 0 ? rest & reading : rest);
    const uint32_t group = warp.commits[first];
    const uint64_t base = sources[first] - (uint64_t{1} << 31);
    PendingCopy& copy = warp.copies.add();
    alignas(64) Lanes<uint32_t> distances;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    SOFTWARP_INDEPENDENT_LANES
    for (size_t i = 0; i < kWarpSize; ++i) {
      copy.targets[i] = targets[i];
      copy.sources[i] = static_cast<uint32_t>(sources[i] - base);
      distances[i] = (sources[i] - base) >> 32;
    }
    const auto distance_at = [&](size_t i) { return load_vector<Words>(&distances[i]); };
    const auto commits_since = [&](size_t i) {
      return load_vector<Words>(&warp.commits[i]) - group;
    };
    copy.lanes =
        rest & lanes_at_most(commits_since, 0) & (lanes_at_most(distance_at, 0) | ~reading);
    copy.partial = partial;
    copy.bytes = Bytes;
    copy.group = group;
    copy.base = base + (host_address(sources[first]) - sources[first]);
    for (size_t i = 0; partial != 0 && i < kWarpSize; ++i) copy.sizes[i] = sizes[i];
    rest &= ~copy.lanes;
  }
  // Neighbouring lanes mostly share a cache line.
  const uint64_t to_host = host_address(sources[0]) - sources[0];
  warp.block.prefetches->add(kWarpSize * Bytes / 64,
                             [=](size_t i) { return sources[i * 64 / Bytes] + to_host; });
  return step + 1;
}

[[gnu::flatten]] const Step* commit(const Step* step, Warp& warp) {
  for (size_t i = 0; i < kWarpSize; ++i) warp.commits[i] += has_lane<Mask>(warp.active, i) ? 1 : 0;
  return step + 1;
}

[[gnu::flatten]] const Step* wait(const Step* step, Warp& warp) {
  complete(warp, warp.active, step->immediate);
  return step + 1;
}

}  // namespace

[[gnu::flatten]] Handler async_copy_handler(const ir::Instruction& instruction) {
  if (instruction.op != ir::Op::CopyAsync)
    return instruction.op == ir::Op::CopyWait ? &wait : &commit;
  return instruction.element_bytes == 16  ? &start<16>
         : instruction.element_bytes == 8 ? &start<8>
                                          : &start<4>;
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
