#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "engine/interpreter/check/kernel_facts.h"
#include "engine/interpreter/warp.h"
#include "engine/shadow/releases.h"

namespace softwarp::engine::interpreter {

/// What makes accesses, in order: a warp, or a queue of asynchronous operations.
using Agent = uint32_t;

/// A point in an agent's sequence. A warp's time advances at each synchronisation, and a queue's
/// at each commit.
struct Moment {
  Agent agent;
  uint64_t time;
};

/// A warp's queues of asynchronous operations.
enum class Pipeline : uint8_t { Copy, Bulk, Warpgroup, TensorCore, TensorLoad, TensorStore };

/// The happens-before order between the threads of a cluster, as vector clocks (PTX ISA, "Memory
/// Consistency Model"). A warp's lanes share one, so they differ only in what they know of each
/// other. Accesses of other clusters are known by their tickets.
class ThreadClocks {
 public:
  ThreadClocks(const Grid& grid, const KernelFacts& facts);
  void start();

  [[nodiscard]] Agent agent_of(const Warp& warp) const {
    return warp.block.rank * warps_per_block_ + warp.index;
  }
  [[nodiscard]] Moment now(const Warp& warp) const { return {agent_of(warp), now_}; }
  [[nodiscard]] bool precedes(Moment earlier, Agent warp) const {
    return (earlier.agent < warps_.size() && earlier.time < epoch_) ||
           earlier.time < warps_[warp].clock[earlier.agent];
  }
  /// For two lanes of one warp.
  [[nodiscard]] bool precedes(Moment earlier, uint32_t earlier_lane, uint32_t lane) const;
  /// Whether a fence.proxy.async lies between a warp's access and now.
  [[nodiscard]] bool is_in_async_proxy(Moment earlier, Agent warp) const {
    return earlier.time < warps_[warp].clock[proxy_agent(earlier.agent)];
  }
  [[nodiscard]] Knowledge& tickets(Agent warp) { return warps_[warp].clock.tickets; }

  /// `lanes` have synchronised with the lanes in their member masks.
  void synchronize_lanes(const Warp& warp, Mask lanes, const Mask* members);
  /// Returns whether all accesses so far, asynchronous ones aside, now precede all later ones.
  bool synchronize_block(const BlockState& block);
  void arrive_at_barrier(const Warp& warp, uint32_t barrier);
  void leave_barrier(const Warp& warp, uint32_t barrier);
  void arrive_in_cluster(const Warp& warp);
  void leave_cluster_barrier(const Warp& warp);

  /// The release half of a fence or of an access.
  void release(const Warp& warp);
  /// The acquire half of a fence: takes in what relaxed reads have observed.
  void acquire(const Warp& warp, ir::MemoryScope scope);
  void fence_proxy(const Warp& warp);
  /// A strong access to any address that may carry a flag.
  void write_flag(const Warp& warp, uint64_t address);
  void read_flag(const Warp& warp, uint64_t address, bool acquires);
  /// Where a relaxed read leaves tickets until a fence.
  [[nodiscard]] Knowledge& observed_tickets(Agent warp) { return warps_[warp].observed.tickets; }

  // An mbarrier has a shared::cluster address.
  void arrive_at_mbarrier(const Warp& warp, uint32_t mbarrier);
  /// Called when the mbarrier's state may have changed, to notice the end of its phase.
  void update_mbarrier(const Warp& warp, uint32_t mbarrier);
  void test_mbarrier(const Warp& warp, uint32_t mbarrier);
  /// The moment of a copy that completes on the mbarrier.
  [[nodiscard]] Moment issue_to_mbarrier(const Warp& warp, uint32_t mbarrier);

  [[nodiscard]] Moment issue(const Warp& warp, Pipeline pipeline);
  void commit(const Warp& warp, Pipeline pipeline);
  /// All but the `pending` newest groups have completed.
  void wait(const Warp& warp, Pipeline pipeline, uint64_t pending);
  /// tcgen05.commit, after commit().
  void signal_when_done(const Warp& warp, uint32_t mbarrier);
  /// Whether a warp of the warpgroup has seen that wgmma complete.
  [[nodiscard]] bool has_completed(const Warp& warp, Moment wgmma) const;

 private:
  static constexpr size_t kPipelines = 6;
  static constexpr size_t kBarriers = 16;
  static constexpr size_t kFlagSlots = 61;
  static constexpr Agent kNoAgent = ~Agent{0};

  struct Clock {
    std::vector<uint64_t> times;  ///< By agent: its accesses before this time are known.
    Knowledge tickets;

    uint64_t operator[](Agent agent) const { return agent < times.size() ? times[agent] : 0; }
    void raise(Agent agent, uint64_t time);
    void join_times(const Clock& other);
    void join(const Clock& other);
    void clear();
  };
  struct Queue {
    Agent agent = kNoAgent;
    uint64_t commits = 0;
  };
  struct WarpClocks {
    Clock clock;
    Clock observed;
    Clock wgmma_issues;  ///< In a warpgroup's first warp.
    uint64_t released_at = 0;
    std::array<Queue, kPipelines> queues{};
  };
  struct Mbarrier {
    Clock pending;
    Clock completed;
    Queue copies;
    uint64_t phase = 0;
  };

  /// Stands for a warp's accesses as the asynchronous proxy sees them.
  [[nodiscard]] Agent proxy_agent(Agent warp) const { return warps_.size() + warp; }
  [[nodiscard]] Agent warpgroup_of(const Warp& warp) const {
    return agent_of(warp) - warp.index % 4;
  }
  Queue& queue_of(const Warp& warp, Pipeline pipeline);
  void release_to(Clock& object, const Warp& warp);
  Mbarrier& mbarrier_at(const Warp& warp, uint32_t address);
  Clock& flag_at(uint64_t address);

  const uint32_t warps_per_block_;
  /// Whether clocks can hold more than a barrier of the whole block makes known anyway.
  const bool joins_at_barriers_;
  uint64_t now_ = 1;
  uint64_t epoch_ = 1;  ///< The time of the latest barrier of all warps.
  Agent agents_ = 0;
  std::vector<WarpClocks> warps_;
  /// For each thread, its last synchronisation with each lane of its warp.
  std::vector<std::array<uint64_t, kWarpSize>> lanes_;
  std::vector<Clock> barriers_;
  Clock cluster_barrier_;
  Clock scratch_;
  std::vector<Clock> flags_;  ///< Addresses share these, which can only hide a race.
  std::map<uint32_t, Mbarrier> mbarriers_;
};

}  // namespace softwarp::engine::interpreter
