#include "engine/interpreter/check/global_bounds.h"

#include "engine/interpreter/check/bounds.h"
#include "support/vectorized.h"

namespace softwarp::engine::interpreter {

LaunchRegion* GlobalBounds::region_at(uint64_t address, const Step* step) {
  for (const auto& region : regions_) {
    if (region && region->holds(address)) return region.get();
  }
  return (regions_[searches_++ % regions_.size()] =
              launch_.find(address, launch_.facts.at(step).source))
      .get();
}

bool GlobalBounds::strays_into(const LaunchRegion& region, const Step* step) const {
  const Origins origins = launch_.facts.at(step).origins;
  return region.is_tensor && (origins & region.pointed_by) == 0 &&
         launch_.tensor_behind(origins) != 0;
}

[[gnu::noinline]] void GlobalBounds::report(const WarpAccess<uint64_t>& access, uint32_t lane,
                                            std::string_view kind, std::string_view problem,
                                            uint64_t pointer) {
  const uint64_t address = access.addresses[lane];
  findings_.add(kind, *access.warp, access.step, lane, [&] {
    return Findings::Details{
        .message = fmt::format("{} at {:#x} {}", access.name(), address, problem),
        .address = address,
        .pointer = pointer};
  });
}

[[gnu::noinline]] LaunchRegion* GlobalBounds::locate(const WarpAccess<uint64_t>& access,
                                                     uint32_t lane, uint32_t alignment) {
  const uint64_t address = access.addresses[lane];
  LaunchRegion* region = region_at(address, access.step);
  if (region != nullptr && access.bytes <= region->end - address &&
      !strays_into(*region, access.step)) {
    if (address % alignment == 0) return region;
    report(access, lane, kMisaligned, "is misaligned");
  } else if (const uint64_t pointer =
                 launch_.tensor_behind(launch_.facts.at(access.step).origins)) {
    report(access, lane, kOutOfBounds, "is outside the tensor that the kernel was given", pointer);
  } else if (region == nullptr && inspector->was_freed(address, *launch_.operation)) {
    report(access, lane, kUseAfterFree, "is in memory that has been freed");
  } else {
    report(access, lane, kOutOfBounds, "is not within an allocation that this device can reach");
  }
  return nullptr;
}

SOFTWARP_VECTORIZED void GlobalBounds::check(const WarpAccess<uint64_t>& access, uint32_t alignment,
                                             GlobalRaces& races) {
  LaunchRegion* region = region_at(access.addresses[0], access.step);
  if (region != nullptr && access.within(region->begin, region->end - region->begin) &&
      access.is_aligned(alignment) && !strays_into(*region, access.step)) {
    const Runs runs(access);
    check_written(access, runs, *region);
    return races.check(access, runs, *region);
  }
  for (Mask rest = access.lanes; rest != 0;) {
    region = locate(access, first_lane(rest), alignment);
    Mask same = 1U << first_lane(rest);
    if (region != nullptr) {
      for_each_lane(rest, [&](uint32_t lane) {
        const uint64_t address = access.addresses[lane];
        const bool fits = region->holds(address) && access.bytes <= region->end - address;
        same |= fits && address % alignment == 0 ? 1U << lane : 0;
      });
      const WarpAccess<uint64_t> part(access, same,
                                      [&](uint32_t lane) { return access.addresses[lane]; });
      const Runs runs(part);
      check_written(part, runs, *region);
      races.check(part, runs, *region);
    }
    rest &= ~same;
  }
}

void GlobalBounds::check_copy(const WarpAccess<uint64_t>& access, GlobalRaces& races) {
  const uint32_t lane = first_lane(access.lanes);
  const LaunchRegion* region = locate(access, lane, 1);
  if (region == nullptr) return;
  if (region->written) check_written(access, lane, *region);
  races.check_copy(access, lane, *region);
}

void GlobalBounds::check_written(const WarpAccess<uint64_t>& access, const Runs& runs,
                                 const LaunchRegion& region) {
  WrittenBytes* written = region.written.get();
  if (written == nullptr || written->complete()) return;
  runs.for_each([&](uint64_t address, uint64_t bytes, Mask lanes) {
    if (!access.reads) return written->add(address - region.begin, bytes);
    if (!written->all(address - region.begin, bytes))
      for_each_lane(lanes, [&](uint32_t lane) { check_written(access, lane, region); });
  });
}

void GlobalBounds::check_written(const WarpAccess<uint64_t>& access, uint32_t lane,
                                 const LaunchRegion& region) {
  const uint64_t offset = access.addresses[lane] - region.begin;
  // A load of a structure also reads its padding, so one written byte is enough.
  if (access.reads && !region.written->any(offset, access.bytes)) {
    // Frameworks' kernels read the padding of tensors, and mask it out afterwards.
    if (region.is_tensor && access.warp->block.code.instruction(access.step).op == ir::Op::Load) {
      undefined_.load_global(access, lane);
    } else {
      report(access, lane, "uninitialized", "is of memory that was never written");
    }
  }
  if (access.writes) region.written->add(offset, access.bytes);
}

}  // namespace softwarp::engine::interpreter
