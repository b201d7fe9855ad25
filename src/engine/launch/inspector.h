#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "engine/launch/environment.h"
#include "engine/launch/written_bytes.h"
#include "support/dim3.h"

// What the engine needs of the checker, for kernels that were lowered for it.
namespace softwarp::engine {

/// A thread, at an instruction.
struct Culprit {
  std::string_view kernel;  ///< Mangled.
  std::string source;       ///< "a.cu:12", or "PTX line 40".
  Dim3 block;
  Dim3 thread;
};

/// A mistake of a kernel's.
struct Mistake {
  std::string_view kind;
  std::string message;
  Culprit culprit;
  std::string variable{};  ///< The shared or local memory that it concerns.
  uint64_t address = 0;    ///< The global memory that it concerns.
};

/// The addresses [begin, end) that the program asked for, to the byte.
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
  virtual void heap_allocated(uint64_t address, uint64_t size, const Culprit& culprit) = 0;
  virtual void heap_freed(uint64_t address) = 0;

  /// It has happened `count` more times.
  virtual void found(const Mistake& mistake, uint64_t count) = 0;

  /// How long a kernel may poll while nothing in the process changes memory.
  [[nodiscard]] virtual uint64_t patience_ns() const = 0;
};

/// Set before any kernel is loaded, and never destroyed.
inline constinit Inspector* inspector = nullptr;

/// Tells kernels that poll that other work is getting on.
void note_progress();

}  // namespace softwarp::engine
