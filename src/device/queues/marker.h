#pragma once

#include <cstdint>
#include <memory>

#include "engine/shadow/vector_clock.h"

namespace softwarp::device {

class Queue;

/// A point in a stream's work. A default-constructed one has been reached.
struct Marker {
  std::shared_ptr<Queue> queue;
  uint64_t count = 0;           ///< Reached when the queue has finished this many steps.
  engine::VectorClock clock{};  ///< Under --check, the work that happens before it.

  [[nodiscard]] bool reached() const;
  /// Blocks the program's thread until it is reached. Throws Error(NotPermitted) in a host
  /// function, which could be waiting for itself.
  void wait() const;
};

}  // namespace softwarp::device
