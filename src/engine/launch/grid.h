#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/launch/environment.h"
#include "engine/launch/launch.h"
#include "ir/kernel.h"

namespace softwarp::engine {

namespace interpreter {
class LaunchChecker;
}

/// How --shuffle runs one launch.
struct Shuffle {
  uint64_t seed = 0;
  /// Whether the order of blocks may show in the results, so that one worker has to run them all.
  bool is_serial = false;
  /// The step of a store before which the first block lets others run, and so loses their updates.
  std::optional<uint32_t> shared_update;
};

/// What all blocks of a running launch have in common.
class Grid {
 public:
  Grid(const ir::Kernel& code, const Launch& request, Environment& device);

  /// The environment's regions, and the workspace.
  [[nodiscard]] Region find_region(uint64_t address) const;
  /// The memory in which cooperative groups count arrivals, or 0.
  [[nodiscard]] uint64_t workspace_address() const;
  /// %tid's component `axis` for the 32 lanes of a warp.
  [[nodiscard]] const uint32_t* thread_ids(uint32_t warp, uint32_t axis) const {
    return &(*thread_ids_)[(size_t{warp} * 3 + axis) * ir::kWarpSize];
  }

  const ir::Kernel& kernel;
  const Launch& launch;
  Environment& environment;
  interpreter::LaunchChecker* checker = nullptr;  ///< If the kernel is instrumented.
  const uint64_t id;
  const uint32_t warps_per_block;
  const uint32_t shared_bytes;         ///< For each block, with the reserved part.
  const uint32_t static_shared_bytes;  ///< The same, without any dynamic part.
  const uint32_t local_bytes;          ///< For each thread.
  std::optional<Shuffle> shuffle;

  /// Set by the first fault, to stop the other workers.
  std::atomic<bool> failed = false;

 private:
  std::shared_ptr<const std::vector<uint32_t>> thread_ids_;
  alignas(64) std::array<uint32_t, 16> workspace_{};
};

/// In nanoseconds. A shorter nanosleep is taken for a spin loop's back-off, and only yields.
inline constexpr uint32_t kShortestSleep = 2'000;

/// Nanoseconds, for the clock registers and for sleeping.
uint64_t monotonic_time();

}  // namespace softwarp::engine
