#include "engine/interpreter/check/races.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/interpreter/check/async_names.h"
#include "engine/interpreter/check/bounds.h"
#include "engine/interpreter/check/stored_bytes.h"
#include "ir/tensor_memory.h"
#include "support/align.h"
#include "support/vectorized.h"

namespace softwarp::engine::interpreter {
namespace {

using ir::Op;

constexpr uint32_t kStrong = 1U << 14;
constexpr uint32_t kAsync = 1U << 31;
constexpr uint32_t kThreadMask = (kStrong - 1) | kAsync;
constexpr uint32_t kEventShift = 15;
/// With this many events all are forgotten, and at a barrier with half as many.
constexpr uint32_t kMaxEvents = 1U << 16;
constexpr size_t kMaxBufferedReads = 4096;
constexpr int kShortestLine = 4;
constexpr size_t kGlobalChunks = 251;
constexpr uint32_t kCellsPerColumn = ir::kTensorLanes / RaceDetector::kTensorLanesPerCell;

bool may_conflict(uint32_t own, uint32_t other, uint32_t epoch) {
  // Without branches, so that loops over it are vectorised.
  // NOLINTNEXTLINE(readability-implicit-bool-conversion)
  return (other >= epoch) & (((other ^ own) & kThreadMask) != 0) & ((other & own & kStrong) == 0);
}

/// Whether a new read may take the place of an earlier one.
bool is_replaceable(uint32_t own, uint32_t read, uint32_t epoch) {
  // NOLINTNEXTLINE(readability-implicit-bool-conversion): no branches, as above.
  return (read < epoch) | (((read ^ own) & kThreadMask) == 0);
}

/// Whether the two reads are one load, by the thread that now stores and by a spare lane of its
/// warp.
bool is_shared_load(uint32_t own, uint32_t first, uint32_t other, Mask storing) {
  return ((first ^ own) & kThreadMask) == 0 && (first ^ other) < kWarpSize &&
         (storing >> other % kWarpSize & 1) == 0;
}

bool is_tensor_core(Op op) { return op == Op::TensorMma || op == Op::TensorMemoryCopy; }

}  // namespace

/// Judges an ordinary access against the records that may conflict with it.
template <class Address>
class RaceDetector::Checked {
 public:
  Checked(RaceDetector& detector, const WarpAccess<Address>& access, uintptr_t host)
      : detector_(detector), access_(access), host_(host) {}

  void compare(uint32_t lane, Record earlier, bool was_write) {
    if (earlier >> kEventShift != ordered_event_) judge(lane, earlier, was_write);
  }

 private:
  [[gnu::noinline]] void judge(uint32_t lane, Record earlier, bool was_write) {
    const ThreadClocks& clocks = detector_.clocks_;
    const Agent agent = clocks.agent_of(*access_.warp);
    const Event* event = detector_.event_of(earlier);
    if (event == nullptr || clocks.precedes(event->moment, agent)) {
      ordered_event_ = earlier >> kEventShift;
      return;
    }
    const bool in_warp = event->moment.agent == agent;
    if (in_warp && clocks.precedes(event->moment, earlier % kWarpSize, lane)) return;
    if (was_write && access_.writes && (earlier & kAsync) == 0 &&
        stores_what_is_there(lane, in_warp ? earlier % kWarpSize : lane)) {
      return;
    }
    const auto describe = [&] {
      Findings::Details details =
          detector_.describe(access_.name(), *access_.warp, earlier, was_write);
      if constexpr (sizeof(Address) == sizeof(uint64_t)) {
        details.address = access_.addresses[lane];
      } else {
        details.variable = describe_shared(access_.warp->block.grid, access_.addresses[lane]);
      }
      return details;
    };
    if (sizeof(Address) != sizeof(uint64_t) || access_.writes || !detector_.holds_reads_)
      return detector_.findings_.add("race", *access_.warp, access_.step, lane, describe);
    const auto is_same = [&](const HeldRead& each) {
      return each.warp == access_.warp && each.step == access_.step;
    };
    if (std::ranges::none_of(detector_.held_reads_, is_same))
      detector_.held_reads_.push_back({access_.warp, access_.step, lane, describe()});
  }

  /// A write of the value that is already there is benign, as when many threads set one flag.
  /// Within one instruction the `other` lane has not stored yet, so its operand is compared
  /// instead.
  [[nodiscard]] bool stores_what_is_there(uint32_t lane, uint32_t other) const {
    const Op op = access_.warp->block.code.instruction(access_.step).op;
    if (op != Op::Store && op != Op::StoreTiles) return false;
    const bool together = other < lane && (access_.lanes >> other & 1) != 0 &&
                          access_.addresses[other] == access_.addresses[lane];
    const StoredBytes own = stored_by(access_.step, *access_.warp, lane);
    if (together) return own == stored_by(access_.step, *access_.warp, other);
    return std::memcmp(own.data(), std::bit_cast<const void*>(host_ + access_.addresses[lane]),
                       access_.bytes) == 0;
  }

  RaceDetector& detector_;
  const WarpAccess<Address>& access_;
  uintptr_t host_;
  uint32_t ordered_event_ = 0;
};

/// Checks and records an asynchronous access. It follows all that its warp has done.
class RaceDetector::CheckedAsync {
 public:
  CheckedAsync(RaceDetector& detector, const AsyncAccess& access)
      : detector_(detector),
        access_(access),
        op_(access.warp.block.code.instruction(access.step).op),
        own_(detector.record_of(access.step, access.warp, access.moment) | kAsync | access.lane) {}

  /// The cells lie in one chunk.
  void touch(uint32_t first, uint32_t count) {
    Chunk& chunk = detector_.local_chunk(access_.owner.rank * detector_.block_cells_ + first);
    for (uint32_t cell = first; cell < first + count; ++cell) {
      const uint32_t i = cell % kChunkCells;
      compare(cell, chunk.write[i], 0);
      if (access_.writes) {
        compare(cell, chunk.first_read[i], 1);
        compare(cell, chunk.other_read[i], 2);
        chunk.write[i] = own_;
        chunk.first_read[i] = chunk.other_read[i] = 0;
      } else {
        const bool is_free = is_replaceable(own_, chunk.first_read[i], detector_.epoch_);
        (is_free ? chunk.first_read : chunk.other_read)[i] = own_;
      }
    }
  }

 private:
  void compare(uint32_t cell, Record earlier, size_t slot) {
    if (earlier == 0 || earlier >> kEventShift == judged_[slot]) return;
    judged_[slot] = earlier >> kEventShift;
    judge(cell, earlier, slot == 0);
  }

  [[gnu::noinline]] void judge(uint32_t cell, Record earlier, bool was_write) {
    const Event* event = detector_.event_of(earlier);
    if (event == nullptr) return;
    const ThreadClocks& clocks = detector_.clocks_;
    const Agent agent = clocks.agent_of(access_.warp);
    const Op other = access_.warp.block.code.instruction(event->step).op;
    // The tensor core works in order, and compilers have several threads copy the same bytes.
    if ((is_tensor_core(op_) && is_tensor_core(other)) ||
        (op_ == other && (op_ == Op::CopyAsync || op_ == Op::TensorStore))) {
      return;
    }
    const bool is_ordered = event->moment.agent == agent || clocks.precedes(event->moment, agent);
    // PTX ISA, "Async proxy".
    const bool lacks_fence = is_ordered && was_write && !access_.writes &&
                             (earlier & kAsync) == 0 &&
                             !clocks.is_in_async_proxy(event->moment, agent);
    if (is_ordered && !lacks_fence) return;
    detector_.findings_.add("race", access_.warp, access_.step, access_.lane, [&] {
      const ir::Instruction& instruction = access_.warp.block.code.instruction(access_.step);
      const std::string name = fmt::format("{} by {}", access_.writes ? "write" : "read",
                                           names_of(instruction).operation);
      Findings::Details details = detector_.describe(name, access_.warp, earlier, was_write);
      if (lacks_fence) details.missing = "fence.proxy.async, after the write";
      details.variable = cell < detector_.shared_cells_
                             ? describe_shared(access_.owner.grid, cell << detector_.shared_shift_)
                             : fmt::format("column {} of tensor memory",
                                           (cell - detector_.shared_cells_) / kCellsPerColumn);
      return details;
    });
  }

  RaceDetector& detector_;
  const AsyncAccess& access_;
  Op op_;
  Record own_;
  std::array<uint32_t, 3> judged_{};
};

RaceDetector::RaceDetector(const Grid& grid, const KernelFacts& facts, ThreadClocks& clocks,
                           Findings& findings)
    : clocks_(clocks),
      findings_(findings),
      shared_shift_(std::countr_zero(facts.shared_cell_bytes)),
      global_shift_(std::countr_zero(facts.global_cell_bytes)),
      shared_cells_(align_up(grid.shared_bytes >> shared_shift_, kChunkCells)),
      block_cells_(shared_cells_ + ir::kTensorColumns * kCellsPerColumn),
      buffers_reads_(!facts.is_asynchronous && grid.launch.cluster.volume() == 1),
      holds_reads_(!facts.is_asynchronous && !facts.has_other_effects),
      local_chunks_(grid.launch.cluster.volume() * block_cells_ / kChunkCells) {
  forget_all();
}

[[gnu::noinline]] void RaceDetector::forget_all() {
  for (const auto& chunk : local_chunks_) {
    if (chunk) *chunk = {};
  }
  for (GlobalChunk& chunk : global_chunks_) chunk = {0, kAsync, std::move(chunk.cells)};
  events_.assign(1, Event{});
  recent_events_ = {};
  first_event_ = 1;
  epoch_ = 1U << kEventShift;
}

void RaceDetector::start() {
  held_reads_.clear();
  start_epoch();
  first_event_ = static_cast<uint32_t>(events_.size());
}

void RaceDetector::report_held_reads(const Warp& warp) {
  for (const HeldRead& each : held_reads_) {
    if (each.warp == &warp)
      findings_.add("race", warp, each.step, each.lane, [&] { return each.details; });
  }
  std::erase_if(held_reads_, [&](const HeldRead& each) { return each.warp == &warp; });
}

void RaceDetector::start_epoch() {
  if (events_.size() >= kMaxEvents / 2) forget_all();
  epoch_ = static_cast<uint32_t>(events_.size()) << kEventShift;
  written_ = !buffers_reads_;
  buffered_reads_.clear();
}

RaceDetector::Record RaceDetector::record_of(const Step* step, const Warp& warp, Moment moment) {
  uint32_t& number = recent_events_[std::bit_cast<uintptr_t>(step) / sizeof(Step) % 64];
  const Event& recent = events_[number];
  if (number << kEventShift < epoch_ || recent.step != step || recent.warp != &warp ||
      recent.moment.time != moment.time || recent.moment.agent != moment.agent) {
    if (events_.size() == kMaxEvents) forget_all();
    number = static_cast<uint32_t>(events_.size());
    events_.push_back({step, &warp, moment});
  }
  return number << kEventShift | clocks_.agent_of(warp) * kWarpSize;
}

const RaceDetector::Event* RaceDetector::event_of(Record record) const {
  const uint32_t number = (record & ~kAsync) >> kEventShift;
  return number >= first_event_ ? &events_[number] : nullptr;
}

RaceDetector::Chunk& RaceDetector::local_chunk(uint64_t cell) {
  std::unique_ptr<Chunk>& chunk = local_chunks_[cell / kChunkCells];
  if (!chunk) chunk = std::make_unique<Chunk>();
  return *chunk;
}

RaceDetector::Chunk& RaceDetector::global_chunk(uint64_t cell) {
  if (global_chunks_.empty()) global_chunks_.resize(kGlobalChunks);
  const uint64_t number = cell / kChunkCells;
  GlobalChunk& chunk = global_chunks_[number % kGlobalChunks];
  if (chunk.number != number) {
    if (!chunk.cells) {
      chunk.cells = std::make_unique<Chunk>();
    } else if (chunk.latest >= epoch_) {
      *chunk.cells = {};
    }
    chunk.number = number;
  }
  chunk.latest = static_cast<uint32_t>(events_.size() - 1) << kEventShift;
  return *chunk.cells;
}

template <bool Checks, uint32_t Cells>
bool RaceDetector::record_line(Chunk& chunk, ptrdiff_t first, Mask lanes, Record own,
                               bool writes) const {
  Record* __restrict write = &chunk.write[first];
  Record* __restrict first_read = &chunk.first_read[first];
  Record* __restrict other_read = &chunk.other_read[first];
  const Record epoch = epoch_;
  // Calls `body(cell, its record, all ones if its lane takes part)`.
  const auto each = [=](auto body) {
    for (uint32_t i = 0; i < Cells * kWarpSize; ++i)
      body(i, own + i / Cells, 0 - (lanes >> i / Cells & 1));
  };
  uint32_t doubts = 0;
  const auto doubt = [&](const Record* records) {
    each([&](uint32_t i, Record record, uint32_t mask) {
      doubts |= may_conflict(record, records[i], epoch) ? mask : 0;
    });
  };
  if (Checks) doubt(write);
  if (Checks && writes) {
    doubt(first_read);
    doubt(other_read);
  }
  if (doubts != 0) return false;
  if (writes) {
    each([=](uint32_t i, Record record, uint32_t mask) {
      write[i] = (write[i] & ~mask) | (record & mask);
      first_read[i] &= ~mask;
      other_read[i] &= ~mask;
    });
  } else {
    each([=](uint32_t i, Record record, uint32_t mask) {
      const uint32_t free = is_replaceable(record, first_read[i], epoch) ? mask : 0;
      first_read[i] = (first_read[i] & ~free) | (record & free);
      other_read[i] = (other_read[i] & ~(mask ^ free)) | (record & (mask ^ free));
    });
  }
  return true;
}

template <bool Checks, class Address>
void RaceDetector::record(const WarpAccess<Address>& access, Moment moment, uint32_t rank,
                          uintptr_t host) {
  constexpr bool kIsGlobal = sizeof(Address) == sizeof(uint64_t);
  const Record first =
      record_of(access.step, *access.warp, moment) | (access.ordered ? kStrong : 0);
  const uint32_t shift = kIsGlobal ? global_shift_ : shared_shift_;
  const uint32_t count = access.bytes >> shift;
  const uint32_t base = rank * block_cells_;
  const Record epoch = epoch_;
  const bool writes = access.writes;
  const auto chunk_of = [&](uint64_t cell) -> Chunk& {
    return kIsGlobal ? global_chunk(cell) : local_chunk(cell);
  };
  // Lanes in a line, as those of a tile's row are, mostly have nothing to look into.
  Mask rest = access.lanes;
  for (Mask tried = 0; count == 1 && std::popcount(rest & ~tried) >= kShortestLine;) {
    const uint32_t lane = first_lane(rest & ~tried);
    const uint64_t cell = base + (access.addresses[lane] >> shift);
    const uint64_t room = kChunkCells - cell % kChunkCells + lane;
    const Mask in_chunk = room >= kWarpSize ? kAllLanes : (1U << room) - 1;
    const Mask line = access.in_line_with(lane) & rest & ~tried & in_chunk;
    if (std::popcount(line) < kShortestLine) break;
    tried |= line;
    const ptrdiff_t start = static_cast<ptrdiff_t>(cell % kChunkCells) - lane;
    if (record_line<Checks, 1>(chunk_of(cell), start, line, first, writes)) rest &= ~line;
  }
  if (const uint64_t cell = base + (access.lowest >> shift);
      (count == 2 || count == 4) &&
      cell % kChunkCells + uint64_t{count} * kWarpSize <= kChunkCells && access.contiguous()) {
    const auto start = static_cast<ptrdiff_t>(cell % kChunkCells);
    if (count == 2 ? record_line<Checks, 2>(chunk_of(cell), start, kAllLanes, first, writes)
                   : record_line<Checks, 4>(chunk_of(cell), start, kAllLanes, first, writes)) {
      return;
    }
  }

  Checked<Address> checked(*this, access, host);
  Chunk* chunk = nullptr;
  uint64_t number = ~uint64_t{0};
  for (; rest != 0; rest &= rest - 1) {
    const uint32_t lane = first_lane(rest);
    const Record own = first + lane;
    const uint64_t cell = base + (access.addresses[lane] >> shift);
    if (std::exchange(number, cell / kChunkCells) != cell / kChunkCells) chunk = &chunk_of(cell);
    for (uint32_t i = cell % kChunkCells, end = i + count; i != end; ++i) {
      if (Checks && may_conflict(own, chunk->write[i], epoch))
        checked.compare(lane, chunk->write[i], true);
      if (Checks && writes &&
          !(kIsGlobal &&
            is_shared_load(own, chunk->first_read[i], chunk->other_read[i], access.lanes))) {
        for (const Record read : {chunk->first_read[i], chunk->other_read[i]}) {
          if (may_conflict(own, read, epoch)) checked.compare(lane, read, false);
        }
      }
      if (writes) {
        chunk->write[i] = own;
        chunk->first_read[i] = chunk->other_read[i] = 0;
      } else {
        (is_replaceable(own, chunk->first_read[i], epoch) ? chunk->first_read
                                                          : chunk->other_read)[i] = own;
      }
    }
  }
}

SOFTWARP_VECTORIZED void RaceDetector::record_buffered_reads() {
  for (const Read& read : buffered_reads_) record<false>(read.access, read.moment, 0, 0);
  buffered_reads_.clear();
}

SOFTWARP_VECTORIZED void RaceDetector::check_shared(const WarpAccess<uint32_t>& access,
                                                    const BlockState& owner) {
  if (access.lanes == 0) return;
  const Moment moment = clocks_.now(*access.warp);
  if (!access.writes && !written_) {
    if (buffered_reads_.size() == kMaxBufferedReads) record_buffered_reads();
    buffered_reads_.emplace_back(access, moment);
    return;
  }
  if (!written_) record_buffered_reads();
  written_ = true;
  record<true>(access, moment, owner.rank, std::bit_cast<uintptr_t>(owner.shared));
}

SOFTWARP_VECTORIZED void RaceDetector::check_global(const WarpAccess<uint64_t>& access,
                                                    uintptr_t host) {
  record<true>(access, clocks_.now(*access.warp), 0, host);
}

SOFTWARP_VECTORIZED void RaceDetector::replay_global(const WarpAccess<uint64_t>& access,
                                                     Moment moment) {
  record<false>(access, moment, 0, 0);
}

void RaceDetector::check_shared(const AsyncAccess& access, std::span<const uint32_t> addresses,
                                uint32_t bytes) {
  CheckedAsync checked(*this, access);
  for (const uint32_t address : addresses) {
    const uint64_t end =
        std::min<uint64_t>((uint64_t{address} + bytes) >> shared_shift_, shared_cells_);
    for (uint32_t cell = address >> shared_shift_, count = 0; cell < end; cell += count) {
      count = std::min<uint32_t>(end - cell, kChunkCells - cell % kChunkCells);
      checked.touch(cell, count);
    }
  }
}

void RaceDetector::check_tensor_memory(const AsyncAccess& access, uint32_t first_column,
                                       uint32_t columns, uint32_t lane_groups) {
  CheckedAsync checked(*this, access);
  for (uint32_t i = first_column; i < std::min(first_column + columns, ir::kTensorColumns); ++i) {
    for_each_lane(lane_groups % (1U << kCellsPerColumn), [&](uint32_t group) {
      checked.touch(shared_cells_ + i * kCellsPerColumn + group, 1);
    });
  }
}

Findings::Details RaceDetector::describe(const std::string& access, const Warp& warp,
                                         Record earlier, bool was_write) const {
  const Event& event = *event_of(earlier);
  const Warp& other = *event.warp;
  const char* verb = was_write ? "write" : "read";
  const bool in_block = &other.block == &warp.block;
  std::string thread = Findings::thread(other, earlier % kWarpSize);
  if (!in_block) thread += fmt::format(" of the cluster's block {}", other.block.rank);
  const std::string source = warp.block.code.source(event.step);
  const char* barrier = &other == &warp ? "__syncwarp()"
                        : in_block      ? "__syncthreads()"
                                        : "cluster.sync()";
  if ((earlier & kAsync) == 0) {
    return {.message = fmt::format("{} races with a {} by another thread", access, verb),
            .other = fmt::format("a {} by {} at {}", verb, thread, source),
            .missing = fmt::format("{} between the two", barrier)};
  }
  const AsyncNames names = names_of(warp.block.code.instruction(event.step));
  return {.message = fmt::format("{} races with a {} by {}, which may not have completed", access,
                                 verb, names.operation),
          .other = fmt::format("the {} that {} issued at {}", names.operation, thread, source),
          .missing = &other == &warp
                         ? names.wait
                         : fmt::format("{}, or a barrier after another thread's", names.wait)};
}

}  // namespace softwarp::engine::interpreter
