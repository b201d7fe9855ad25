#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/interpreter/warp.h"
#include "ir/address.h"
#include "support/device_address.h"

namespace softwarp::engine::interpreter {

// Bounds checks and address translation for the interpreter's memory accesses.

enum class Access : uint8_t { Read, Write };

/// The addresses [begin, begin + size) that an access may use, and where they are on the host.
struct Window {
  uint64_t begin = 0;
  uint64_t size = 0;
  std::byte* host = nullptr;
  ir::Space space = ir::Space::Global;  ///< Never Generic. Local memory is interleaved.

  [[nodiscard]] bool holds(uint64_t address, uint64_t bytes) const {
    return size >= bytes && address - begin <= size - bytes;
  }
};

/// The window against which to check `address`. The caller must still test that it holds it.
inline Window window_for(const Step* step, const Warp& warp, ir::Space space, uint64_t address,
                         Access access) {
  const Grid& grid = warp.block.grid;
  uint64_t base = 0;
  if (space == ir::Space::Generic) {
    space = ir::space_of(address);
    base = ir::window_of(space);
    const uint32_t rank = static_cast<uint32_t>(address) >> ir::kRankShift;
    if (space == ir::Space::Shared && rank < warp.block.cluster.size()) {
      const BlockState& owner = *warp.block.cluster[rank];
      return {base + ir::in_block(0, rank), owner.ended ? 0 : grid.shared_bytes, owner.shared,
              space};
    }
  }
  if (space == ir::Space::Shared) return {base, grid.shared_bytes, warp.block.shared, space};
  if (space == ir::Space::Local) return {base, grid.local_bytes, warp.local, space};
  if (space == ir::Space::Param) {
    const auto& bytes = grid.launch.parameters;
    return {base, access == Access::Read ? bytes.size() : 0, const_cast<std::byte*>(bytes.data()),
            space};
  }
  const Region& region =
      warp.block.regions.find(address, reinterpret_cast<uintptr_t>(step) / sizeof(Step));
  const bool allowed = access == Access::Read || region.writable;
  return {region.begin, allowed ? region.end - region.begin : 0,
          host_pointer<std::byte>(region.begin), space};
}

/// One lane's checked access to 1, 2, 4, 8, 16 or 32 naturally aligned bytes.
struct LaneAccess {
  const Step* step;
  const Warp& warp;
  uint32_t lane;
  ir::Space space;
  uint64_t address;
  uint32_t bytes;

  /// The access that a load, store or atomic step makes through its first operand.
  static LaneAccess of(const Step* step, const Warp& warp, uint32_t lane, uint32_t bytes);

  /// Faults unless the access is aligned and allowed.
  [[nodiscard]] Window check(Access access) const;
  void read(void* data) const;
  void write(const void* data) const;
};

/// The host pointer to the tile row that a lane addresses in LoadTiles or StoreTiles. Faults if it
/// is out of bounds or misaligned.
std::byte* locate_tile_row(const Step* step, const Warp& warp, uint32_t lane, Access access);

}  // namespace softwarp::engine::interpreter
