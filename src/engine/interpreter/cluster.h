#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "engine/interpreter/block.h"

namespace softwarp::engine::interpreter {

/// Blocks that run together on one worker and reach each other's shared memory. Without a cluster
/// launch, that is one block.
class Cluster {
 public:
  Cluster(const Grid& grid, const Code& code, RegionCache& regions);

  void start(uint64_t index);
  /// True when all its blocks have ended; false when they wait for something outside the cluster.
  /// `run_block` does what Block::run() does, on either tier.
  bool run(const std::function<bool(Block&)>& run_block);

  [[nodiscard]] std::deque<Block>& blocks() { return blocks_; }
  [[nodiscard]] Block& first() { return blocks_.front(); }

 private:
  const Grid& grid_;
  PrefetchQueue prefetches_;
  std::deque<Block> blocks_;
  std::vector<BlockState*> members_;
  std::vector<Block*> order_;  ///< In which they take turns.
};

}  // namespace softwarp::engine::interpreter
