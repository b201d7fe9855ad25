#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "engine/shadow/vector_clock.h"

namespace softwarp::engine {
struct Operation;
}

// The host's side of the happens-before order that --check keeps. Without --check every clock is
// empty, and these functions return at once.
namespace softwarp::device {

/// Gives `operation` its time, and a place after `predecessors` and all that the host has waited
/// for.
void place(engine::Operation& operation, engine::VectorClock predecessors);
/// The same for an access by the host's own code.
void place_on_host(engine::Operation& access);
/// A time between that of all operations so far and that of all later ones.
[[nodiscard]] uint64_t next_time();

/// The program has learnt that the work in `clock` has ended.
void synchronize_host(const engine::VectorClock& clock);
[[nodiscard]] engine::VectorClock host_clock();

/// Keeps the end of some work from queries for a while, as a slow card would. A successful query
/// orders all that the process submits later, so one made in passing would hide races at random.
class QueryDelay {
 public:
  /// Whether to tell the calling thread that the work in `clock` has not ended, even if it has.
  [[nodiscard]] bool withholds(const engine::VectorClock& clock);

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::atomic<uint32_t> queries_ = 0;
};

/// While it lives, the calling thread's waits are Softwarp's own. A card would not make them, so
/// they order nothing.
class InternalWait {
 public:
  InternalWait();
  InternalWait(const InternalWait&) = delete;
  InternalWait& operator=(const InternalWait&) = delete;
  ~InternalWait();
};
[[nodiscard]] bool is_waiting_internally();

}  // namespace softwarp::device
