#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/launch/environment.h"
#include "engine/shadow/access_history.h"
#include "engine/shadow/operation.h"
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
  uint64_t pointer = 0;    ///< The kernel's argument from which `address` derives, if it strays.
  std::string other{};     ///< The other side of a race.
  std::string missing{};   ///< What would order the two.
};

/// An allocation's addresses [begin, end), with the size that the program asked for, not rounded
/// up.
struct ExactRegion {
  uint64_t begin = 0;
  uint64_t end = 0;
  std::shared_ptr<WrittenBytes> written{};  ///< Null if all count as written.
  /// Whether it is a block of a caching allocator. Such blocks have no red zones between them.
  bool is_tensor = false;
  bool is_heap_block = false;  ///< From a kernel's malloc. Races in it are not looked for.
};

/// Several workers call it at once.
class Inspector {
 public:
  virtual ~Inspector() = default;

  /// The allocation or tensor that holds `address`, which is in `reachable`, and is live for
  /// `kernel`. Or else an empty region.
  [[nodiscard]] virtual ExactRegion find_exactly(uint64_t address, const Region& reachable,
                                                 const Operation& kernel) = 0;
  [[nodiscard]] virtual bool was_freed(uint64_t address, const Operation& kernel) = 0;
  /// `kernel` has ended. Its first access to some allocation was at `address`, from `source`.
  virtual void used(uint64_t address, const std::string& source, const Operation& kernel) = 0;
  /// A kernel's own malloc and free.
  virtual void heap_allocated(uint64_t address, uint64_t size, const ThreadLocation& location) = 0;
  virtual void heap_freed(uint64_t address) = 0;

  /// Reports `count` further occurrences of a finding.
  virtual void found(const Finding& finding, uint64_t count, const Operation& kernel) = 0;
  [[nodiscard]] virtual AccessHistory& history() = 0;
  /// As an AccessHistory::OnRace.
  virtual void raced(RaceSide latest, RaceSide other, uint64_t address) = 0;

  /// How long a kernel may spin while nothing in the process changes memory, before that counts as
  /// a deadlock. SOFTWARP_CHECK_PATIENCE sets it.
  [[nodiscard]] virtual uint64_t deadlock_timeout_ns() const = 0;
};

/// Set before any kernel is loaded, and never destroyed.
inline constinit Inspector* inspector = nullptr;

/// Restarts the deadlock timeout of all spinning kernels, because other work has made progress.
void note_progress();

}  // namespace softwarp::engine
