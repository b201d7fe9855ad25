#pragma once

#include "collectives/operation.h"

namespace softwarp::collectives {

/// The arithmetic of a reduction. Each step rounds to the elements' type: integers wrap, and fp8
/// saturates. As in NCCL, an average of floats scales before it sums, so that it cannot overflow.
class Reduction {
 public:
  Reduction(const Operation& operation, int ranks);

  /// Copies a rank's input, pre-scaled if the operator asks for that. `to` may be `from`.
  void prepare(std::byte* to, const std::byte* from, size_t bytes) const;
  [[nodiscard]] Combine combine() const;
  /// Post-processes the combined values: an integer average divides here.
  void finalize(std::byte* values, size_t bytes) const;

 private:
  Type type_;
  Operator op_;
  int ranks_;
  Factor factor_;
};

}  // namespace softwarp::collectives
