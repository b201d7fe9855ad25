#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "ir/analysis/range.h"

namespace softwarp::ir {

inline constexpr uint32_t kMaxWarps = 32;

/// Some of a block's threads, as a lane mask for each warp.
using ThreadSet = std::array<uint32_t, kMaxWarps>;

/// A number for each thread of a block, known at compile time. The first is 0. Equal tables are one
/// object, and a null pointer stands for the table of zeros.
struct ThreadTable {
  std::vector<int64_t> values;
  Range range;
  /// Each value less that of its warp's lane 0, and the range of what was subtracted.
  const ThreadTable* within_warps = nullptr;
  Range warp_starts{};
};

inline int64_t offset_at(const ThreadTable* table, uint32_t thread) {
  return table != nullptr ? table->values[thread] : 0;
}

/// Calls `visit(thread)` for the threads of one warp that are in a set.
template <class Visit>
void for_each_thread(const ThreadSet& threads, uint32_t warp, Visit visit) {
  for (uint32_t lanes = threads[warp]; lanes != 0; lanes &= lanes - 1) {
    visit(warp * kWarpSize + std::countr_zero(lanes));
  }
}

/// The least and greatest of some of a table's values. Both are 0 if there are none.
struct Extent {
  int64_t least = 0;
  int64_t most = 0;

  [[nodiscard]] uint64_t span() const { return static_cast<uint64_t>(most) - least; }
  [[nodiscard]] Extent joined(Extent other) const {
    return {std::min(least, other.least), std::max(most, other.most)};
  }
};
Extent extent_in_warp(const ThreadTable* table, const ThreadSet& threads, uint32_t warp);
Extent extent_in_block(const ThreadTable* table, const ThreadSet& threads);
/// The greatest span in any one warp.
uint64_t widest_span(const ThreadTable* table, const ThreadSet& threads);

/// Owns the tables of one kernel.
class ThreadTables {
 public:
  /// The table of each value less the first.
  const ThreadTable* intern(Type type, std::vector<int64_t> values);
  /// Tables go into the machine code, so there is a limit to how many are worth having.
  [[nodiscard]] bool is_full() const { return entries_ > kMaxEntries; }

 private:
  static constexpr size_t kMaxEntries = size_t{1} << 21;

  std::deque<ThreadTable> tables_;
  std::unordered_multimap<size_t, const ThreadTable*> by_hash_;
  size_t entries_ = 0;
};

}  // namespace softwarp::ir
