#include "engine/jit/state_layout.h"

#include <algorithm>

#include "engine/interpreter/register_file.h"
#include "support/align.h"

namespace softwarp::engine::jit {

StateLayout::StateLayout(const ir::Plan& plan)
    : regions_(static_cast<uint32_t>(plan.regions().all().size())),
      warps_(plan.warps()),
      homes_(plan.kernel().registers.size()) {
  const ir::Divergence& divergence = plan.divergence();
  std::vector<bool> is_saved(homes_.size());
  for (const ir::Region& region : plan.regions().all()) {
    for (const uint32_t number : divergence.live_in(region.first))
      is_saved[number] = homes_[number].crosses_regions = true;
  }
  for (ir::BlockId id = 0; id < plan.kernel().blocks.size(); ++id) {
    if (!plan.may_deoptimise(id)) continue;
    for (const ir::BlockId place : ir::union_of(divergence[id].warp.waiting, {id})) {
      for (const uint32_t number : divergence.live_in(place)) is_saved[number] = true;
    }
  }

  // Scalars come first, so that they share cache lines.
  for (const bool vectors : {false, true}) {
    for (uint32_t number = 0; number < homes_.size(); ++number) {
      if (!divergence.needs_storage(number)) continue;
      const ir::Shape shape = divergence.shape(number);
      const uint32_t all_lanes = interpreter::slot_bytes(shape.type());
      const bool is_vector = shape.varies() && shape.type() != ir::Type::Pred;
      Home& home = homes_[number];
      if (is_saved[number] && is_vector == vectors)
        home.value = reserve(vectors ? all_lanes : shape.type() == ir::Type::B64 ? 8 : 4);
      if (shape.is_guessed())
        (vectors ? home.lanes : home.holds) = reserve(vectors ? all_lanes : 4);
    }
  }
  // An odd number of cache lines spreads the warps over the cache's sets.
  warp_bytes_ = align_up(warp_bytes_, 64) | 64;
}

uint32_t StateLayout::reserve(uint32_t bytes) {
  const uint32_t offset = align_up(warp_bytes_, std::min(bytes, 64U));
  warp_bytes_ = offset + bytes;
  return offset;
}

}  // namespace softwarp::engine::jit
