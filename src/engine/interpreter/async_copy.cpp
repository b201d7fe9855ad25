#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/memory.h"

// cp.async. A copy reads its source at once, but writes shared memory only when it is waited for,
// so that a missing wait shows as a wrong result.

namespace softwarp::engine::interpreter {
namespace {

/// When a warp has more pending copies than this, which would fill any card's shared memory, they
/// are all completed.
constexpr size_t kMaxPendingCopies = 1 << 11;

template <size_t Bytes>
void complete_lanes(const Warp& warp, const PendingCopy& copy, Mask lanes) {
  for_each_lane(lanes, [&](uint32_t lane) {
    std::memcpy(warp.block.shared + copy.targets[lane], copy.data[lane].data(), Bytes);
  });
}

/// Completes pending copies. `due(copy)` gives the lanes for which to do so.
template <class Due>
void complete(Warp& warp, Due due) {
  std::vector<PendingCopy>& copies = warp.copies;
  for (PendingCopy& copy : copies) {
    const Mask lanes = due(copy) & copy.lanes;
    if (lanes == 0) continue;
    const auto by_size = copy.bytes == 16  ? complete_lanes<16>
                         : copy.bytes == 8 ? complete_lanes<8>
                                           : complete_lanes<4>;
    by_size(warp, copy, lanes);
    copy.lanes &= ~lanes;
    ++warp.block.changes;
  }
  std::erase_if(copies, [](const PendingCopy& copy) { return copy.lanes == 0; });
}

/// Checks accesses in full only where they are not in the window that the last one used.
template <uint32_t Bytes>
class CachedBoundsCheck {
 public:
  CachedBoundsCheck(const Step* step, const Warp& warp, ir::Space space, Access access)
      : step_(step), warp_(warp), space_(space), access_(access) {}

  void check(uint32_t lane, uint64_t address) {
    if (address % Bytes != 0 || address - begin_ >= limit_) [[unlikely]] {
      const Window window = LaneAccess{step_, warp_, lane, space_, address, Bytes}.check(access_);
      begin_ = window.begin;
      limit_ = window.size - Bytes + 1;
    }
  }

 private:
  const Step* step_;
  const Warp& warp_;
  ir::Space space_;
  Access access_;
  uint64_t begin_ = 0;
  uint64_t limit_ = 0;
};

template <uint32_t Bytes>
void start(const Step* step, Warp& warp) {
  const uint32_t* targets = warp.at<uint32_t>(step->operands[0]);
  const uint64_t* sources = warp.at<uint64_t>(step->operands[1]);
  const uint32_t* sizes = warp.at<uint32_t>(step->operands[2]);
  PendingCopy& copy = warp.copies.emplace_back(warp.active, Bytes);
  std::copy_n(targets, kWarpSize, copy.targets.begin());
  copy.group = warp.commits;
  CachedBoundsCheck<Bytes> shared(step, warp, ir::Space::Shared, Access::Write);
  CachedBoundsCheck<Bytes> global(step, warp, ir::Space::Global, Access::Read);
  for (Mask rest = warp.active; rest != 0; rest &= rest - 1) {
    const uint32_t lane = first_lane(rest);
    shared.check(lane, targets[lane]);
    if (sizes[lane] != 0) global.check(lane, sources[lane]);
    std::byte* data = copy.data[lane].data();
    const auto* source = std::bit_cast<const std::byte*>(sources[lane]);
    if (sizes[lane] >= Bytes) {
      std::memcpy(data, source, Bytes);
    } else {
      std::memset(data, 0, Bytes);
      std::copy_n(source, sizes[lane], data);
    }
  }
}

}  // namespace

const Step* run_copy_async(const Step* step, Warp& warp) {
  if (warp.copies.size() > kMaxPendingCopies) complete(warp, [](const auto&) { return kAllLanes; });
  switch (warp.block.code.instruction(step).element_bytes) {
    case 4: start<4>(step, warp); break;
    case 8: start<8>(step, warp); break;
    default: start<16>(step, warp);
  }
  return step + 1;
}

const Step* run_copy_commit(const Step* step, Warp& warp) {
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) warp.commits[lane] += warp.active >> lane & 1;
  return step + 1;
}

const Step* run_copy_wait(const Step* step, Warp& warp) {
  complete(warp, [&](const PendingCopy& copy) {
    Mask due = 0;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      due |= warp.commits[lane] - copy.group[lane] > step->immediate ? 1U << lane : 0;
    }
    return due & warp.active;
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
