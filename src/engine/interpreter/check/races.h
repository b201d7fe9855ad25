#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/check/thread_clocks.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

/// Finds races between the threads of a cluster, in shared, tensor and global memory.
///
/// A shadow cell remembers its last write and two reads, since a later writer can be at most one
/// of the readers. Each is a word that names a thread and an Event.
class RaceDetector {
 public:
  /// Tensor memory has a cell for this many lanes of a column.
  static constexpr uint32_t kTensorLanesPerCell = 16;

  RaceDetector(const Grid& grid, const KernelFacts& facts, ThreadClocks& clocks,
               Findings& findings);
  void start();
  /// Every access so far that is not asynchronous happens before every later one.
  void start_epoch();

  /// The addresses are offsets in the shared memory of `owner`.
  void check_shared(const WarpAccess<uint32_t>& access, const BlockState& owner);
  /// `host` plus an address is its host pointer.
  void check_global(const WarpAccess<uint64_t>& access, uintptr_t host);
  /// Only records an earlier access, which has had nothing to race with.
  void replay_global(const WarpAccess<uint64_t>& access, Moment moment);

  /// The warp does something that others can see. Until then its racing reads of global memory do
  /// no harm: Triton has spare warps repeat the loads of a small tile, and mask out their stores.
  void note_effect(const Warp& warp) {
    if (!held_reads_.empty()) report_held_reads(warp);
  }

  /// An asynchronous operation's access, which lasts until its completion is waited for.
  struct AsyncAccess {
    const Step* step;
    const Warp& warp;
    uint32_t lane;
    Moment moment;
    bool writes;
    const BlockState& owner;
  };
  /// `bytes` at each of the addresses.
  void check_shared(const AsyncAccess& access, std::span<const uint32_t> addresses, uint32_t bytes);
  /// `lane_groups` has a bit for each cell of a column.
  void check_tensor_memory(const AsyncAccess& access, uint32_t first_column, uint32_t columns,
                           uint32_t lane_groups);

 private:
  /// From the low bits up: the thread in the cluster, whether it is strong, the event's number, and
  /// whether it is asynchronous. So asynchronous records compare as later than every epoch.
  using Record = uint32_t;
  static constexpr uint32_t kChunkCells = 256;
  /// It has a warp's worth of padding at each end, so that a loop over all lanes needs no bounds.
  class Records {
   public:
    Record& operator[](ptrdiff_t cell) { return records_[cell + kWarpSize]; }

   private:
    std::array<Record, kChunkCells + 2 * kWarpSize> records_{};
  };
  struct Chunk {
    Records write;
    Records first_read;
    Records other_read;
  };
  struct GlobalChunk {
    uint64_t number = 0;
    Record latest = 0;  ///< No record in it is later.
    std::unique_ptr<Chunk> cells;
  };
  /// Executions of one instruction by one warp at one moment.
  struct Event {
    const Step* step;
    const Warp* warp;
    Moment moment;
  };
  struct Read {
    Read(const WarpAccess<uint32_t>& made, Moment when) : access(made), moment(when) {}
    WarpAccess<uint32_t> access;
    Moment moment;
  };
  struct HeldRead {
    const Warp* warp;
    const Step* step;
    uint32_t lane;
    Findings::Details details;
  };
  template <class Address>
  class Checked;
  class CheckedAsync;

  void forget_all();
  Record record_of(const Step* step, const Warp& warp, Moment moment);
  Chunk& local_chunk(uint64_t cell);
  Chunk& global_chunk(uint64_t cell);
  void record_buffered_reads();
  void report_held_reads(const Warp& warp);
  template <bool Checks, class Address>
  void record(const WarpAccess<Address>& access, Moment moment, uint32_t rank, uintptr_t host);
  /// Records the `lanes` of an access whose lane i has `Cells` cells from first + i * Cells on, if
  /// none of them may conflict. Returns whether it has.
  template <bool Checks, uint32_t Cells>
  bool record_line(Chunk& chunk, ptrdiff_t first, Mask lanes, Record own, bool writes) const;
  /// Null if the record is of an earlier cluster.
  [[nodiscard]] const Event* event_of(Record record) const;
  /// The rest of a finding about `warp`'s access and an earlier one.
  [[nodiscard]] Findings::Details describe(const std::string& access, const Warp& warp,
                                           Record earlier, bool was_write) const;

  ThreadClocks& clocks_;
  Findings& findings_;
  const uint32_t shared_shift_;
  const uint32_t global_shift_;
  const uint32_t shared_cells_;  ///< Of each block. Its tensor memory's follow.
  const uint32_t block_cells_;
  /// Reads of shared memory cannot race until the epoch's first write, so until then they are only
  /// buffered. Most are dropped at the next barrier.
  const bool buffers_reads_;
  bool written_ = false;
  std::vector<Read> buffered_reads_;
  const bool holds_reads_;  ///< Whether note_effect() sees all the kernel's effects.
  std::vector<HeldRead> held_reads_;

  std::vector<std::unique_ptr<Chunk>> local_chunks_;
  /// A cache: a chunk that is displaced forgets its accesses.
  std::vector<GlobalChunk> global_chunks_;
  std::vector<Event> events_;
  std::array<uint32_t, 64> recent_events_{};  ///< By step.
  uint32_t first_event_ = 1;                  ///< Of this cluster.
  Record epoch_ = 0;                          ///< The lowest record of this epoch.
};

}  // namespace softwarp::engine::interpreter
