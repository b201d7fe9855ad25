#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

namespace softwarp::engine {

/// The blocks [next, end) that one worker has claimed.
struct Claim {
  uint64_t next = 0;
  uint64_t end = 0;
};

/// The order in which a grid's blocks start under --shuffle. The grid is cut into at most 256 runs
/// of consecutive blocks, which keeps the caches as useful as ever, and the runs are permuted.
/// Thread-safe.
class BlockOrder {
 public:
  BlockOrder(uint64_t blocks, uint64_t seed);

  /// The next run in the seed's order, or with `lowest` in the grid's. Empty if none is left.
  Claim take(bool lowest);
  /// For the rest of a run that a worker will not go on with.
  void give_back(Claim rest);

 private:
  const uint64_t run_length_;
  std::mutex mutex_;
  std::vector<Claim> runs_;  ///< What is left of each.
  std::vector<uint32_t> order_;
  size_t done_ = 0;  ///< Nothing is left of the runs before this place in `order_`.
};

}  // namespace softwarp::engine
