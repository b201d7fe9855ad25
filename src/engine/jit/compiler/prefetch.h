#pragma once

#include <map>
#include <set>
#include <span>

#include "engine/jit/compiler/addressing.h"

namespace softwarp::engine::jit {

/// Prefetches, in one basic block, the global memory that later iterations or blocks will use.
///
/// In a loop with a known stride, that is a later iteration's. Otherwise: blocks run in order, and
/// a later one most likely continues where this one's rows end. The hardware misses that when a
/// block touches many rows, or computes for long between accesses.
class Prefetcher {
 public:
  explicit Prefetcher(Context& context) : c_(context) {}

  /// For accesses at these constant offsets from a placement.
  void emit(const Placement& placement, std::span<const int64_t> offsets,
            const ir::Instruction& first);

 private:
  Context& c_;
  /// The cache lines that are taken care of, as offsets from each root.
  std::map<std::pair<Value*, const LanePattern*>, std::set<int64_t>> covered_;
};

}  // namespace softwarp::engine::jit
