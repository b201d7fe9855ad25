#pragma once

#include <cstdint>
#include <optional>

#include "engine/interpreter/cluster.h"
#include "engine/jit/runner.h"
#include "engine/jit/tier.h"

namespace softwarp::engine::jit {

/// Decides, for one worker during one launch, when blocks move between the interpreter and compiled
/// code, and tells the variants how hot they are.
class TierSwitch {
 public:
  TierSwitch(const Grid& grid, const Selection& variants) : grid_(grid), variants_(variants) {}

  /// Whether there is machine code by now.
  bool has_code();
  /// As Runner::run(). There must be code.
  bool run_compiled(interpreter::Block& block, uint64_t& next, uint64_t last);
  /// As Cluster::run(), but a block goes on in compiled code wherever it can.
  bool interpret(interpreter::Cluster& cluster);

 private:
  void add_time(uint64_t nanoseconds, bool in_long_loop) const;
  void try_compiled(interpreter::Block& block);

  const Grid& grid_;
  const Selection& variants_;
  std::optional<Runner> runner_;
  /// How many chances to enter compiled code are passed over, because the last ones did not pay.
  uint64_t back_off_ = 0;
};

}  // namespace softwarp::engine::jit
