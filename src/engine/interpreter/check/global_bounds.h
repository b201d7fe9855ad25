#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/check/global_races.h"
#include "engine/interpreter/check/launch_checker.h"
#include "engine/interpreter/check/undefined_values.h"

namespace softwarp::engine::interpreter {

/// Checks that accesses to global memory are aligned, lie within an allocation or a tensor, and
/// read only what has been written. The valid ones go on to `races`.
class GlobalBounds {
 public:
  GlobalBounds(const BlockState& block, Findings& findings, UndefinedValues& undefined)
      : launch_(*block.grid.checker), findings_(findings), undefined_(undefined) {}

  void check(const WarpAccess<uint64_t>& access, uint32_t alignment, GlobalRaces& races);
  /// For a bulk copy, which has one lane and checks its own alignment.
  void check_copy(const WarpAccess<uint64_t>& access, GlobalRaces& races);
  /// Drops the cached allocations, after a device-side malloc or free.
  void forget_regions() { regions_ = {}; }

 private:
  LaunchRegion* region_at(uint64_t address, const Step* step);
  /// Whether the instruction's address cannot have come from a pointer to this tensor.
  [[nodiscard]] bool strays_into(const LaunchRegion& region, const Step* step) const;
  /// The lane's region. If the access is invalid, reports that and returns null.
  LaunchRegion* locate(const WarpAccess<uint64_t>& access, uint32_t lane, uint32_t alignment);
  void check_written(const WarpAccess<uint64_t>& access, const Runs& runs,
                     const LaunchRegion& region);
  void check_written(const WarpAccess<uint64_t>& access, uint32_t lane, const LaunchRegion& region);
  void report(const WarpAccess<uint64_t>& access, uint32_t lane, std::string_view kind,
              std::string_view problem, uint64_t pointer = 0);

  LaunchChecker& launch_;
  Findings& findings_;
  UndefinedValues& undefined_;
  std::array<std::shared_ptr<LaunchRegion>, 8> regions_{};
  size_t searches_ = 0;
};

}  // namespace softwarp::engine::interpreter
