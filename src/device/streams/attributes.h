#pragma once

#include <cuda.h>

#include <map>

#include "machine/profile.h"

namespace softwarp::device {

// Numerically lower priorities are higher. These are the bounds on current cards.
inline constexpr int kLeastPriority = 0;
inline constexpr int kGreatestPriority = -5;

/// The launch attributes of a stream or a kernel node. They are hints about caches and scheduling,
/// so they are checked and kept for the program to read back, and have no other effect.
class Attributes {
 public:
  /// Both throw Error(InvalidValue) for an attribute that is not one of these hints.
  [[nodiscard]] CUlaunchAttributeValue get(CUlaunchAttributeID id) const;
  void set(CUlaunchAttributeID id, CUlaunchAttributeValue value, const machine::Profile& profile);

  [[nodiscard]] static bool is_hint(CUlaunchAttributeID id);

 private:
  std::map<CUlaunchAttributeID, CUlaunchAttributeValue> values_;
};

}  // namespace softwarp::device
