#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/launch/environment.h"
#include "engine/launch/grid.h"

namespace softwarp::engine {

/// One worker's cache of the regions that a launch has accessed, direct-mapped by instruction.
class RegionCache {
 public:
  explicit RegionCache(const Grid& grid) : grid_(&grid) {}

  /// `site` identifies the instruction, which tends to stay in one region.
  const Region& find(uint64_t address, size_t site) {
    Region& entry = entries_[site % kEntries];
    if (!holds(entry, address)) entry = search(address);
    return entry;
  }

 private:
  static constexpr size_t kEntries = 32;

  static bool holds(const Region& region, uint64_t address) {
    return address - region.begin < region.end - region.begin;
  }

  [[nodiscard]] Region search(uint64_t address);

  const Grid* grid_;
  std::array<Region, kEntries> entries_{};
  /// The latest answers of the environment, for when instructions share an entry.
  std::array<Region, kEntries> recent_{};
  size_t searches_ = 0;
};

}  // namespace softwarp::engine
