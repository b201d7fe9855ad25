#pragma once

#include <cstdint>
#include <optional>

#include "engine/interpreter/cluster.h"
#include "engine/jit/runner.h"
#include "engine/jit/tier.h"

namespace softwarp::engine::jit {

/// Decides, for one worker during one launch, when blocks move between the interpreter and compiled
/// code, and tells the variants how hot they are. Under --shuffle it reads no clock for that.
class TierSwitch {
 public:
  TierSwitch(const Grid& grid, const interpreter::Code& code, const Selection& variants)
      : grid_(grid), code_(code), variants_(variants) {}

  /// Starts the cluster `next`, or in compiled code several up to `last`, and advances `next`.
  /// Returns true if they have all ended, and false if `cluster` holds one that is to be run().
  bool start(interpreter::Cluster& cluster, uint64_t& next, uint64_t last);
  /// As Cluster::run(). A block goes on in compiled code wherever it can.
  bool run(interpreter::Cluster& cluster);
  /// Makes what follows independent of the blocks that this worker happens to have run.
  void forget_history();

 private:
  /// Whether there is machine code by now.
  bool has_code();
  bool run_block(interpreter::Block& block);
  bool start_shuffled(interpreter::Block& block, uint64_t& next, uint64_t last);
  /// Under --shuffle, stands in for the clock after the interpreter has run a block.
  uint64_t count_time(interpreter::Block& block, bool ended);
  /// Calls `run()`, which enters compiled code, and counts its time if a better variant may come.
  template <class Run>
  bool run_compiled(Run run);
  void add_time(uint64_t nanoseconds, bool in_long_loop) const;
  /// Returns whether the block has ended.
  bool try_compiled(interpreter::Block& block);

  const Grid& grid_;
  const interpreter::Code& code_;
  const Selection& variants_;
  std::optional<Runner> runner_;
  /// How many chances to enter compiled code are passed over, because the last ones did not pay.
  uint64_t back_off_ = 0;
  uint64_t stalls_ = 0;              ///< In the interpreter, since the last such chance.
  uint64_t started_ = 0;             ///< How many blocks have been started in the interpreter.
  uint64_t counted_ = 0;             ///< By count_time(), until a block ends.
  std::optional<uint64_t> advance_;  ///< What is left of the time that it has counted ahead.
};

}  // namespace softwarp::engine::jit
