#include <algorithm>
#include <cstring>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/memory.h"

// A copy lands only when it is waited for, so that a missing wait shows as a wrong result.

namespace softwarp::engine::interpreter {
namespace {

/// Beyond this many for a warp, which would fill any card's shared memory, they all land.
constexpr size_t kMaxPendingCopies = 1 << 16;

template <class Due>
void land(Warp& warp, Due due) {
  for (const PendingCopy& copy : warp.copies) {
    if (due(copy)) std::memcpy(copy.target, copy.data.data(), copy.bytes);
  }
  warp.block.changes += std::erase_if(warp.copies, due);
}

bool is_active(const Warp& warp, const PendingCopy& copy) {
  return (warp.active >> copy.lane & 1) != 0;
}

}  // namespace

const Step* run_copy_async(const Step* step, Warp& warp) {
  if (warp.copies.size() > kMaxPendingCopies) land(warp, [](const PendingCopy&) { return true; });
  const uint8_t bytes = warp.block.code.instruction(step).element_bytes;
  for_each_lane(warp.active, [&](uint32_t lane) {
    const uint32_t target = warp.at<uint32_t>(step->operands[0])[lane];
    const uint64_t source = warp.at<uint64_t>(step->operands[1])[lane];
    const uint32_t wanted = std::min<uint32_t>(warp.at<uint32_t>(step->operands[2])[lane], bytes);
    const Window shared =
        LaneAccess{step, warp, lane, ir::Space::Shared, target, bytes}.check(Access::Write);
    PendingCopy copy{{}, shared.host + target, bytes, static_cast<uint8_t>(lane), 0};
    if (wanted != 0) {
      const Window global =
          LaneAccess{step, warp, lane, ir::Space::Global, source, bytes}.check(Access::Read);
      std::memcpy(copy.data.data(), global.host + (source - global.begin), wanted);
    }
    warp.copies.push_back(copy);
  });
  return step + 1;
}

const Step* run_copy_commit(const Step* step, Warp& warp) {
  for (PendingCopy& copy : warp.copies) copy.commits += is_active(warp, copy) ? 1 : 0;
  return step + 1;
}

const Step* run_copy_wait(const Step* step, Warp& warp) {
  land(warp, [&](const PendingCopy& copy) {
    return is_active(warp, copy) && copy.commits > step->immediate;
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
