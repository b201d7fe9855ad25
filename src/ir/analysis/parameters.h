#pragma once

#include <vector>

#include "ir/assumptions.h"
#include "ir/kernel.h"

namespace softwarp::ir {

/// A parameter that it pays to compile for, if its magnitude is at most `limit`.
struct ParameterUse {
  uint32_t offset = 0;
  uint32_t bytes = 0;
  int64_t limit = 0;

  bool operator==(const ParameterUse&) const = default;
};

/// Finds the parameters that shape addresses, as pitches and divisors of a thread's index do, and
/// those that may bound a short loop. They are in the order of their offsets.
std::vector<ParameterUse> find_shaping_parameters(const Kernel& kernel);

}  // namespace softwarp::ir
