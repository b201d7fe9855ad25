#pragma once

#include <map>
#include <set>
#include <span>

#include "engine/jit/compiler/addressing.h"

namespace softwarp::engine::jit {

/// Prefetches, in one basic block, the global memory that its dense accesses will use next time.
///
/// The hardware misses that when a block touches many rows, or computes for long between accesses.
/// An interior version predicts from the step that the address took last, which covers the next tile
/// of a loop as well as the next block. Other code expects a later block to continue its rows.
class Prefetcher {
 public:
  explicit Prefetcher(Context& context) : c_(context) {}

  /// For accesses at these constant offsets from a placement.
  void emit(const Placement& placement, std::span<const int64_t> offsets, Value* site);

 private:
  Value* predict(Value* root, Value* site, int64_t by_default);

  Context& c_;
  /// The cache lines that are taken care of, as offsets from each root.
  std::map<std::pair<Value*, const LanePattern*>, std::set<int64_t>> covered_;
};

}  // namespace softwarp::engine::jit
