#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>

#include "device/context.h"
#include "device/streams/marker.h"
#include "device/streams/work.h"

namespace softwarp::device {

/// A CUDA stream: work in order, under the default-stream rules, or recorded while capturing.
class Stream {
 public:
  [[nodiscard]] Context& context() const;
  [[nodiscard]] uint64_t id() const;

  /// Queues the work and returns, or adds it to the graph if the stream is capturing.
  void submit(Work work);
  /// For the synchronous calls: returns when the work, and all before it, is done. Throws the
  /// sticky error, and CUDA's capture errors if the stream is capturing.
  void run(Work work);
  /// Waits for all work so far, flushes printf, and throws the sticky error.
  void synchronize();

  /// A marker that is reached when all work so far is done. Not for a capturing stream.
  [[nodiscard]] Marker mark();
  /// Holds later work back until the marker is reached. Not for a capturing stream.
  void wait(const Marker& marker);

  [[nodiscard]] bool capturing() const;
};

}  // namespace softwarp::device
