#pragma once

// Keeps the host's floating-point control register (MXCSR) out of an operator's results.

#include <cfenv>
#include <optional>
#include <vector>

namespace softwarp::bridge {

/// While it lives, this thread and PyTorch's threads round to nearest and keep subnormal numbers,
/// as a card does whatever torch.set_flush_denormal or a -ffast-math library has set.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  /// The mode to restore for each OpenMP thread number. Empty if no thread's mode was changed.
  std::vector<std::optional<femode_t>> saved_;
};

}  // namespace softwarp::bridge
