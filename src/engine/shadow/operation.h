#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "engine/shadow/vector_clock.h"
#include "support/dim3.h"

namespace softwarp::engine {

/// A node of the happens-before order between streams and the host. Its place is fixed when the
/// program submits it, so the order does not depend on when anything runs.
struct Operation {
  enum class Kind : uint8_t { Work, Kernel, HostFunction, Allocation, Free, HostAccess };

  /// The timeline of the host's own accesses. All its threads count as one.
  static constexpr uint32_t kHost = 0;

  uint64_t time = 0;  ///< Counts submissions in the process.
  uint32_t timeline = kHost;
  VectorClock clock;    ///< What happens before it, and itself.
  uint64_t stream = 0;  ///< Its id.
  bool in_graph = false;

  // The checker sets these.
  Kind kind = Kind::Work;
  std::string name;  ///< A kernel's symbol, a library's function, or an operator.
  std::function<std::string()> launched_at;
  uint64_t site_hash = 0;  ///< Of that place, whose text takes time to find.
  Dim3 grid;               ///< A kernel's.
  /// Whether it is a kernel that polls memory, and so may be waiting for the host.
  std::atomic<bool> polls = false;
  /// Whether it has a fence or a strong write that the host may be polling or taking part in.
  std::atomic<bool> signals = false;

  [[nodiscard]] bool is_ordered_with(const Operation& other) const {
    return time >= other.time ? clock[other.timeline] >= other.time : other.clock[timeline] >= time;
  }
};

/// The operation that the calling thread is running. Null outside a checked run's work.
inline thread_local std::shared_ptr<Operation> current_operation;

}  // namespace softwarp::engine
