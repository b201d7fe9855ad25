#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

// A trace on disk, to which any process may add. It is valid JSON after each addition. The
// functions that return bool set errno when they fail.
namespace softwarp::observe::trace {

/// A process's buffer of events that are not yet in the trace. It is mapped from a spool file
/// beside the trace, so that it survives a crash.
struct Spool {
  std::atomic<uint64_t> used;
  /// Set once the trace has ended: no one will recover this spool, so events go unbuffered.
  std::atomic<uint64_t> abandoned;
  // These two are under the trace's lock.
  std::atomic<uint64_t> added;       ///< How many of the used bytes are in the trace.
  std::atomic<int64_t> adding_from;  ///< Where in the trace the rest is being written, or 0.
  std::array<char, (256 << 10) - 4 * sizeof(uint64_t)> bytes;
};

[[nodiscard]] std::string spool_path(const std::string& trace, pid_t process);

/// Makes it a trace with no events.
[[nodiscard]] bool create_trace(const std::string& path);

/// Moves the events of the caller's own spool, which are whole lines with a comma in front of each,
/// to the trace. A failure loses them, and keeps the earlier ones.
[[nodiscard]] bool flush_spool(const std::string& path, Spool& spool);

/// Adds what is in all spools and removes those, whether their processes are dead, dying or alive.
/// It also repairs a write that was cut off.
[[nodiscard]] bool recover_events(const std::string& path);

}  // namespace softwarp::observe::trace
