#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/launch/environment.h"
#include "engine/shadow/written_bytes.h"
#include "support/dim3.h"

// The interface through which instrumented kernels reach the checker, in observe/check.
namespace softwarp::engine {

/// A thread, at an instruction.
struct ThreadLocation {
  std::string_view kernel;  ///< Mangled.
  std::string source;       ///< "a.cu:12", or "PTX line 40".
  Dim3 block;
  Dim3 thread;
};

/// An error that the checker has found in a kernel.
struct Finding {
  std::string_view kind;
  std::string message;
  ThreadLocation location;
  std::string variable{};  ///< The shared or local memory that it concerns.
  uint64_t address = 0;    ///< The global memory that it concerns.
};

/// An allocation's addresses [begin, end), with the size that the program asked for, not rounded
/// up.
struct ExactRegion {
  uint64_t begin = 0;
  uint64_t end = 0;
  std::shared_ptr<WrittenBytes> written{};  ///< Null if all count as written.
};

/// Several workers call it at once.
class Inspector {
 public:
  virtual ~Inspector() = default;

  /// The live allocation that holds `address`, which is in `reachable`, or an empty region.
  [[nodiscard]] virtual ExactRegion find_exactly(uint64_t address, const Region& reachable) = 0;
  [[nodiscard]] virtual bool was_freed(uint64_t address) = 0;

  /// A kernel's own malloc and free.
  virtual void heap_allocated(uint64_t address, uint64_t size, const ThreadLocation& location) = 0;
  virtual void heap_freed(uint64_t address) = 0;

  /// Reports `count` further occurrences of a finding.
  virtual void found(const Finding& finding, uint64_t count) = 0;

  /// How long a kernel may spin while nothing in the process changes memory, before that counts as
  /// a deadlock. SOFTWARP_CHECK_PATIENCE sets it.
  [[nodiscard]] virtual uint64_t deadlock_timeout_ns() const = 0;
};

/// Set before any kernel is loaded, and never destroyed.
inline constinit Inspector* inspector = nullptr;

/// Restarts the deadlock timeout of all spinning kernels, because other work has made progress.
void note_progress();

}  // namespace softwarp::engine
