#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

inline constexpr std::string_view kOutOfBounds = "out-of-bounds";
inline constexpr std::string_view kUseAfterFree = "use-after-free";
inline constexpr std::string_view kMisaligned = "misaligned";

/// Checks that accesses are aligned, lie within an allocation or a variable, and read only global
/// memory that has been written.
class BoundsChecker {
 public:
  BoundsChecker(const BlockState& block, Findings& findings);

  void check_global(const WarpAccess<uint64_t>& access);
  /// The same for one lane, with any size.
  void check_lane(const WarpAccess<uint64_t>& access, uint32_t lane);
  /// Returns the lanes that are within a variable.
  Mask check_shared(const WarpAccess<uint32_t>& access);
  void check_local(const WarpAccess<uint32_t>& access);

  /// A variable of `bytes` begins at `address` in the active lanes' stacks, or if 0 ends.
  void mark_local(const Warp& warp, const uint32_t* addresses, uint32_t bytes);
  void forget_locals();
  /// Drops the cached allocations, after a device-side malloc or free.
  void forget_regions() { regions_ = {}; }

 private:
  struct Variable {
    uint32_t address;
    uint32_t bytes;
    Mask lanes = kAllLanes;
  };

  const ExactRegion& region_at(uint64_t address);

  const BlockState& block_;
  Findings& findings_;
  std::array<ExactRegion, 8> regions_{};
  size_t searches_ = 0;
  std::vector<Variable> shared_;
  std::vector<std::vector<Variable>> locals_;  ///< By warp.
};

/// Names the variable that a shared address is in or next to.
std::string describe_shared(const Grid& grid, uint32_t address);

}  // namespace softwarp::engine::interpreter
