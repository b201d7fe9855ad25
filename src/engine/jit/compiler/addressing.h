#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/jit/compiler/fallback.h"
#include "engine/jit/compiler/lanes.h"

namespace softwarp::engine::jit {

// Emits the bounds checks and host addresses of memory accesses, from the shapes of their
// addresses.

/// Accesses through one address value, which one check covers.
struct AccessGroup {
  ir::Space space;
  bool writes;
  uint32_t bytes;  ///< For each lane.
  int64_t lowest;  ///< The range of their constant offsets.
  int64_t highest;
};

/// The first of `rest` and those later ones that have the same address and kind of access.
std::pair<AccessGroup, std::vector<const ir::Instruction*>> find_group(
    std::span<const ir::Instruction> rest);

/// Where the lanes of an access are on the host, for the lowest offset of its group.
struct Placement {
  /// Whether the access is aligned and allowed. If not, the interpreter must do it.
  Value* valid = nullptr;
  Fallback::SiteUpdate update{};

  /// If the lanes' distances are known at compile time: a pointer to the first lane of each row,
  /// and every lane's distance in bytes from that. All 32 lanes are then within bounds, active or
  /// not.
  Values rows{};
  std::array<int64_t, kWarpSize> distances{};

  /// Otherwise active lane l is at base + scale * indices[l], with signed indices.
  Value* base = nullptr;
  Value* indices = nullptr;
  int64_t scale = 1;

  [[nodiscard]] bool is_scattered() const { return rows.empty(); }
};

/// Emits the bounds check. The space is not Local.
Placement place(Context& c, const AccessGroup& group, const Lanes& address);

/// The same for one access to local memory, which is interleaved by words.
Placement place_local(Context& c, const AccessGroup& access, const Lanes& address);

/// An address is in bounds if address - `begin` is below `limit`, unsigned.
struct Bounds {
  Value* begin;
  Value* limit;
};
/// The bounds for scalar accesses, read from an existing site in global memory.
Bounds bounds_of(Context& c, uint32_t site, const AccessGroup& group);

/// An address that the analysis calls varying is often contiguous in each row at run time. Returns
/// a test for that, and the address in the affine shape that it has if the test holds.
std::optional<std::pair<Value*, Lanes>> guess_contiguous(Context& c, const Lanes& address,
                                                         uint32_t bytes);

/// Emits what is needed outside a loop over lanes, and returns the function that locates one.
std::function<Value*(Value*)> locate_lanes(Context& c, const Placement& placement);

/// The same placement, `offset` bytes further on.
Placement advanced(Context& c, Placement placement, int64_t offset);

}  // namespace softwarp::engine::jit
