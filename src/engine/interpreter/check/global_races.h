#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/interpreter/check/footprint.h"
#include "engine/interpreter/check/launch_checker.h"
#include "engine/interpreter/check/races.h"
#include "engine/interpreter/check/runs.h"

namespace softwarp::engine::interpreter {

/// Passes a cluster's accesses to global memory on to those that find races: the RaceDetector, for
/// its own threads, and the AccessHistory, for other blocks, streams and the host.
///
/// The detector costs time for each lane, so a region's accesses are only logged until the epoch
/// has two that could conflict. Most regions are only read, or written once.
class GlobalRaces {
 public:
  GlobalRaces(const BlockState& first, ThreadClocks& clocks, RaceDetector& detector);
  GlobalRaces(const GlobalRaces&) = delete;
  GlobalRaces& operator=(const GlobalRaces&) = delete;
  ~GlobalRaces();

  void start(uint32_t cluster);
  void start_epoch();

  /// Before a valid access to `region`.
  void check(const WarpAccess<uint64_t>& access, const Runs& runs, LaunchRegion& region);
  /// After a store, whose parts have been checked.
  void stored();
  /// For one lane of a copy of any size. It is not compared with the cluster's other accesses.
  void check_copy(const WarpAccess<uint64_t>& access, uint32_t lane, const LaunchRegion& region);

  /// A fence for the whole device: the accesses that precede it get a ticket.
  void release(const Warp& warp);
  /// The warp has used the value of a strong read. Its cluster may now know that it is the last to
  /// use the word, as when it resets a counter, so plain accesses to that count as strong.
  void observe(uint64_t address) { observed_[address % observed_.size()] = address; }

 private:
  struct Use {
    const LaunchRegion* region;
    uint32_t kinds = 0;  ///< A bit for each AccessKind.
    bool is_detected = false;
  };
  struct Logged {
    AccessInfo info;
    const LaunchRegion* region;
    Moment moment;
    Mask lanes;
    uint64_t
        first;  ///< The first address if they are contiguous, or else an index in `scattered_`.
    bool is_contiguous;
  };

  void check_store(const WarpAccess<uint64_t>& access, const Runs& runs, LaunchRegion& region);
  void record(const WarpAccess<uint64_t>& access, const Runs& runs, const LaunchRegion& region,
              AccessKind kind);
  void detect(const WarpAccess<uint64_t>& access, const Runs& runs, const LaunchRegion& region,
              AccessKind kind);
  void replay(const LaunchRegion& region);
  Footprint::Key key_of(const AccessInfo& access, AccessKind kind, bool is_input);
  /// Publishes early if the footprints have grown too large.
  void limit_footprints(const Warp& warp);
  void publish_all(Footprint& footprint, uint32_t cluster);

  LaunchChecker& launch_;
  ThreadClocks& clocks_;
  RaceDetector& detector_;
  AccessHistory::Recorder recorder_;
  const size_t max_entries_;
  uint32_t cluster_ = 0;
  Footprint footprint_;
  /// Reads of regions that the kernel has no way to write. They can race only with other
  /// operations, so they are gathered over many clusters.
  Footprint inputs_;
  const Knowledge no_tickets_;

  std::vector<Use> uses_;  ///< In this epoch.
  std::vector<Logged> log_;
  std::vector<std::array<uint64_t, kWarpSize>> scattered_;
  struct Store {
    LaunchRegion* region;
    uint64_t address;
    uint64_t bytes;
  };
  std::vector<Store> first_stores_;  ///< Of the instruction that is about to run.
  std::array<uint64_t, 31> observed_{};
};

}  // namespace softwarp::engine::interpreter
