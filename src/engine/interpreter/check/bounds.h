#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

inline constexpr std::string_view kOutOfBounds = "out-of-bounds";
inline constexpr std::string_view kUseAfterFree = "use-after-free";
inline constexpr std::string_view kMisaligned = "misaligned";

/// Checks that accesses to shared and local memory are aligned, and lie within a variable.
class BoundsChecker {
 public:
  BoundsChecker(const BlockState& block, Findings& findings);

  /// Returns the lanes that are within a variable.
  Mask check_shared(const WarpAccess<uint32_t>& access);
  void check_local(const WarpAccess<uint32_t>& access);

  /// A variable of `bytes` begins at `address` in the active lanes' stacks, or if 0 ends.
  void mark_local(const Warp& warp, const uint32_t* addresses, uint32_t bytes);
  void forget_locals();

 private:
  struct Variable {
    uint32_t address;
    uint32_t bytes;
    Mask lanes = kAllLanes;
  };

  const BlockState& block_;
  Findings& findings_;
  std::vector<Variable> shared_;
  std::vector<std::vector<Variable>> locals_;  ///< By warp.
};

/// Names the variable that a shared address is in or next to.
std::string describe_shared(const Grid& grid, uint32_t address);

}  // namespace softwarp::engine::interpreter
