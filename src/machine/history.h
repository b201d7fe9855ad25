#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

// Fixed-size time series of a card's load and memory use. They live in shared memory, where all
// zeros is the empty state.
namespace softwarp::machine {

/// When something was busy, over the last half minute. One thread at a time starts and stops it,
/// and any may add to it or read it.
class BusyHistory {
 public:
  static constexpr uint64_t kTickNs = uint64_t{1} << 27;
  static constexpr size_t kTicks = 256;

  /// Nanoseconds of work in each tick, oldest first, up to the tick that holds `now`.
  using Ticks = std::array<uint64_t, kTicks>;

  void start(uint64_t now) { since_ = now; }
  /// Returns when it started.
  uint64_t stop(uint64_t now);
  void add(uint64_t begin, uint64_t end);

  /// These add the finished work, and the work that is under way, to `ticks` and `total_ns`.
  void read_finished(uint64_t now, Ticks& ticks, uint64_t& total_ns) const;
  void read_running(uint64_t now, Ticks& ticks, uint64_t& total_ns) const;

 private:
  std::atomic<uint64_t> since_;  ///< 0 while idle.
  std::atomic<uint64_t> total_ns_;
  /// A ring buffer. Each cell has a tick's number in its high 32 bits, and its busy time in the
  /// low.
  std::array<std::atomic<uint64_t>, kTicks> ring_;
};

/// The use of memory from `seconds` on, until the next point.
struct MemoryPoint {
  double seconds = 0;    ///< Since the run began.
  uint64_t highest = 0;  ///< Bytes.
  uint64_t last = 0;
};

/// Memory over the whole of a run. When it is full, the time step doubles. Not thread-safe.
class MemoryHistory {
 public:
  static constexpr size_t kPoints = 1024;

  /// `elapsed_ns` never decreases.
  void add(uint64_t elapsed_ns, uint64_t used);
  [[nodiscard]] std::vector<MemoryPoint> points() const;

 private:
  struct Point {
    uint64_t step;
    uint64_t highest;
    uint64_t last;
  };

  [[nodiscard]] unsigned step_bits() const;
  void coarsen();

  uint32_t doublings_;
  uint32_t count_;
  std::array<Point, kPoints> points_;
};

}  // namespace softwarp::machine
