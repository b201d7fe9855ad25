#include "engine/interpreter/check/block_checker.h"

#include <algorithm>
#include <atomic>

#include "engine/interpreter/check/async_accesses.h"
#include "ir/matrix.h"
#include "support/vectorized.h"

namespace softwarp::engine {
namespace {

std::atomic<uint64_t> progress;

}  // namespace

void note_progress() { progress.fetch_add(1, std::memory_order_relaxed); }

}  // namespace softwarp::engine

namespace softwarp::engine::interpreter {
namespace {

/// A block reports progress after this many changes to memory, and reads the clock after this many
/// polls.
constexpr uint32_t kChangesPerNote = 1024;
constexpr uint32_t kPollsPerClockRead = 256;

/// `whole`, restricted to `lanes`.
template <class Address>
WarpAccess<Address> part_of(const WarpAccess<uint64_t>& whole, Mask lanes) {
  return {whole, lanes, [&](uint32_t lane) { return static_cast<Address>(whole.addresses[lane]); }};
}

template <class Address>
WarpAccess<Address> access_of(const Step* step, const Warp& warp) {
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  using enum ir::Op;
  const ir::Op op = instruction.op;
  const bool loads = op == Load || op == LoadTiles;
  const auto count = static_cast<uint32_t>(loads || op == Atomic ? instruction.results.size()
                                                                 : instruction.operands.size() - 1);
  const bool tiles = op == LoadTiles || op == StoreTiles;
  if (tiles) warp.require_all_lanes(step);
  const Mask lanes = tiles ? warp.active & kAllLanes >> (kWarpSize - 8 * count) : warp.active;
  const uint32_t bytes = tiles ? ir::kTileRowBytes : instruction.element_bytes * count;
  const bool reads = loads || (op == Atomic && instruction.combine != Exchange);
  const Address* bases = warp.at<Address>(step->operands[0]);
  const auto offset = static_cast<Address>(step->immediate);
  return {{step, &warp, bytes, reads, !loads, warp.block.grid.checker->facts.at(step).is_strong},
          lanes,
          [=](uint32_t lane) { return bases[lane] + offset; }};
}

/// The same, with generic addresses.
WarpAccess<uint64_t> generic_access_of(const Step* step, const Warp& warp) {
  if (!ir::is_windowed(step->space)) return access_of<uint64_t>(step, warp);
  const WarpAccess<uint32_t> access = access_of<uint32_t>(step, warp);
  const uint64_t window = ir::window_of(step->space) + ir::in_block(0, warp.block.rank);
  return {access, access.lanes, [&](uint32_t lane) { return window + access.addresses[lane]; }};
}

}  // namespace

constinit const Instrumentation kCheckerInstrumentation{
    &BlockChecker::handler_for, [](const BlockState& block) -> std::shared_ptr<BlockObserver> {
      return std::make_shared<BlockChecker>(block);
    }};

BlockChecker::BlockChecker(const BlockState& block)
    : block_(block),
      findings_(*block.grid.checker),
      bounds_(block, findings_),
      undefined_(block, findings_),
      global_(block, findings_, undefined_),
      sync_(block, findings_) {}

Handler BlockChecker::handler_for(const ir::Instruction& instruction) {
  using enum ir::Op;
  switch (instruction.op) {
    case Load:
    case Store:
    case Atomic:
    case LoadTiles:
    case StoreTiles:
      if (instruction.space == ir::Space::Param) return nullptr;
      if (instruction.order != ir::MemoryOrder::Weak) return &run_strong;
      return ir::is_windowed(instruction.space) ? &run_windowed : &run_generic;
    case Fence: return &run_fence;
    case CopyAsync: return &run_copy;
    case Malloc:
    case Free: return &run_heap_call;
    case MarkLocal: return &run_mark_local;
    case Poll:
    case Sleep:
    case ClusterArrive:
    case ClusterWait: return &run_wait;
    default: return async_handler_for(instruction);
  }
}

// A cluster's blocks start in the order of their ranks.
void BlockChecker::on_start() {
  if (!cluster_) {
    cluster_ = block_.rank == 0 ? std::make_shared<ClusterChecker>(block_)
                                : of(*block_.cluster.front()).cluster_;
  }
  if (block_.rank == 0) cluster_->start(block_);
  bounds_.forget_locals();
  undefined_.start();
  sync_.start();
  note_progress();
}

const Step* BlockChecker::on_resume(const Step* step, Warp& warp) {
  return undefined_.follow(step, warp);
}

void BlockChecker::on_barrier_arrival(const Warp& warp, uint32_t barrier, bool counted) {
  cluster_->races.note_effect(warp);
  if (counted) cluster_->clocks.arrive_at_barrier(warp, barrier);
}

void BlockChecker::on_barrier_release(uint32_t barrier, uint32_t waiting, bool whole,
                                      bool counted) {
  if (waiting == 0) return;
  if (!counted) sync_.check_barrier(waiting);
  if (whole) return cluster_->synchronize_block(block_);
  for_each_lane(
      waiting, [&](uint32_t warp) { cluster_->clocks.leave_barrier(block_.warps[warp], barrier); });
}

void BlockChecker::on_collective(const Warp& warp, LaneGroup group, Mask present) {
  sync_.check_collective(warp, group, present);
  cluster_->clocks.synchronize_lanes(warp, group.lanes, warp.at<Mask>(group.step->operands[1]));
}

void BlockChecker::on_bulk_access(const WarpAccess<uint64_t>& access) {
  global_.check_copy(access, cluster_->global);
}

void BlockChecker::on_fault(const Warp& warp, const Step* step, uint32_t lane, Status status,
                            std::string_view cause) {
  const auto is_known = [&](std::string_view kind) { return findings_.has(step, kind); };
  if (status == Status::Assert ||
      std::ranges::any_of(std::array{kOutOfBounds, kUseAfterFree, kMisaligned}, is_known)) {
    return;
  }
  constexpr std::string_view kDeadlock = "deadlock: ";
  std::string_view kind = "fault";
  if (status == Status::IllegalAddress) kind = kOutOfBounds;
  if (status == Status::MisalignedAddress) kind = kMisaligned;
  if (cause.starts_with(kDeadlock)) {
    kind = "deadlock";
    cause.remove_prefix(kDeadlock.size());
  }
  findings_.add(kind, warp, step, lane, [&] { return Findings::Details{std::string(cause)}; });
}

void BlockChecker::check_shared(WarpAccess<uint32_t>& access, const BlockState& owner) {
  if (access.writes) cluster_->races.note_effect(*access.warp);
  access.lanes = bounds_.check_shared(access);
  cluster_->races.check_shared(access, owner);
  UndefinedValues& memory = of(owner).undefined_;
  access.reads ? undefined_.load_shared(access, memory) : undefined_.store_shared(access, memory);
}

void BlockChecker::check_local(const WarpAccess<uint32_t>& access) {
  bounds_.check_local(access);
  undefined_.access_local(access);
}

void BlockChecker::check_global(const WarpAccess<uint64_t>& access) {
  if (access.writes) {
    cluster_->races.note_effect(*access.warp);
    undefined_.store_global(access);
  }
  global_.check(access, access.bytes, cluster_->global);
}

[[gnu::noinline]] void BlockChecker::check_generic(const WarpAccess<uint64_t>& access) {
  if (access.step->space == ir::Space::Global || access.within(0, ir::kSharedWindow))
    return check_global(access);
  // A space's window, and in shared memory the rank too.
  const auto memory_of = [&](uint32_t lane) {
    const uint64_t address = access.addresses[lane];
    return ir::space_of(address) == ir::Space::Global ? 0 : address >> ir::kRankShift;
  };
  for (Mask rest = access.lanes; rest != 0;) {
    const uint64_t address = access.addresses[first_lane(rest)];
    const uint64_t memory = memory_of(first_lane(rest));
    Mask same = 0;
    for_each_lane(rest, [&](uint32_t lane) { same |= memory_of(lane) == memory ? 1U << lane : 0; });
    rest &= ~same;
    const ir::Space space = ir::space_of(address);
    const uint32_t rank = static_cast<uint32_t>(address) >> ir::kRankShift;
    if (space == ir::Space::Global) check_global(part_of<uint64_t>(access, same));
    if (space == ir::Space::Local) check_local(part_of<uint32_t>(access, same));
    if (space != ir::Space::Shared || rank >= block_.cluster.size()) continue;
    WarpAccess<uint32_t> part(access, same, [&](uint32_t lane) {
      return ir::in_block(static_cast<uint32_t>(access.addresses[lane]), 0);
    });
    check_shared(part, *block_.cluster[rank]);
  }
}

const Step* BlockChecker::run_access(const Step* step, Warp& warp, bool is_local) {
  const uint64_t changes = block_.changes;
  const Step* next = run_plain(step, warp);
  if (is_local || block_.changes == changes) return next;
  sync_.stored(warp, step);
  idle_since_ = 0;
  if (++changes_ % kChangesPerNote == 0) note_progress();
  return next;
}

SOFTWARP_VECTORIZED const Step* BlockChecker::run_windowed(const Step* step, Warp& warp) {
  BlockChecker& checker = of(warp.block);
  WarpAccess<uint32_t> access = access_of<uint32_t>(step, warp);
  const bool is_local = step->space == ir::Space::Local;
  is_local ? checker.check_local(access) : checker.check_shared(access, warp.block);
  return checker.undefined_.follow(checker.run_access(step, warp, is_local), warp);
}

SOFTWARP_VECTORIZED const Step* BlockChecker::run_generic(const Step* step, Warp& warp) {
  BlockChecker& checker = of(warp.block);
  const WarpAccess<uint64_t> access = access_of<uint64_t>(step, warp);
  step->space == ir::Space::Global ? checker.check_global(access) : checker.check_generic(access);
  const Step* next =
      checker.run_access(step, warp, ir::space_of(access.addresses[0]) == ir::Space::Local);
  if (access.writes) checker.cluster_->global.stored();
  return checker.undefined_.follow(next, warp);
}

const Step* BlockChecker::run_strong(const Step* step, Warp& warp) {
  BlockChecker& checker = of(warp.block);
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  if (!instruction.results.empty()) checker.polled_ = step;
  checker.cluster_->release(warp, instruction);
  const WarpAccess<uint64_t> access = generic_access_of(step, warp);
  if (step->space == ir::Space::Shared) {
    WarpAccess<uint32_t> own = access_of<uint32_t>(step, warp);
    checker.check_shared(own, warp.block);
  } else if (step->space == ir::Space::Local) {
    checker.check_local(access_of<uint32_t>(step, warp));
  } else {
    checker.check_generic(access);
  }
  checker.cluster_->before_strong(access);
  const Step* next =
      checker.run_access(step, warp, ir::space_of(access.addresses[0]) == ir::Space::Local);
  checker.cluster_->after_strong(access);
  return checker.undefined_.follow(next, warp);
}

const Step* BlockChecker::run_fence(const Step* step, Warp& warp) {
  of(warp.block).cluster_->fence(warp, warp.block.code.instruction(step));
  return run_plain(step, warp);
}

SOFTWARP_VECTORIZED const Step* BlockChecker::run_copy(const Step* step, Warp& warp) {
  BlockChecker& checker = of(warp.block);
  ClusterChecker& cluster = *checker.cluster_;
  const uint32_t bytes = warp.block.code.instruction(step).element_bytes;
  const uint32_t* sizes = warp.at<uint32_t>(step->operands[2]);
  const uint32_t* targets = warp.at<uint32_t>(step->operands[0]);
  const uint64_t* sources = warp.at<uint64_t>(step->operands[1]);
  WarpAccess<uint32_t> target({step, &warp, bytes, false, true}, warp.active,
                              [=](uint32_t lane) { return targets[lane]; });
  target.lanes = checker.bounds_.check_shared(target);
  if (target.lanes != 0) {
    std::array<uint32_t, kWarpSize> valid{};
    size_t count = 0;
    for_each_lane(target.lanes, [&](uint32_t lane) {
      valid[count++] = targets[lane];
      checker.undefined_.define_shared(targets[lane], bytes);
    });
    const Moment moment = cluster.clocks.issue(warp, Pipeline::Copy);
    cluster.races.check_shared({step, warp, first_lane(target.lanes), moment, true, warp.block},
                               {valid.data(), count}, bytes);
  }
  for (Mask rest = warp.active; rest != 0;) {
    const uint32_t size = sizes[first_lane(rest)];
    Mask same = 0;
    for_each_lane(rest, [&](uint32_t lane) { same |= sizes[lane] == size ? 1U << lane : 0; });
    rest &= ~same;
    if (size == 0) continue;
    checker.global_.check({{step, &warp, std::min(size, bytes), true, false},
                           same,
                           [=](uint32_t lane) { return sources[lane]; }},
                          bytes, cluster.global);
  }
  return run_plain(step, warp);
}

const Step* BlockChecker::run_heap_call(const Step* step, Warp& warp) {
  std::array<uint64_t, kWarpSize> arguments{};
  std::copy_n(warp.at<uint64_t>(step->operands[0]), kWarpSize, arguments.begin());
  if (warp.block.code.instruction(step).op == ir::Op::Free) {
    for_each_lane(warp.active, [&](uint32_t lane) { inspector->heap_freed(arguments[lane]); });
    of(warp.block).global_.forget_regions();
    return run_plain(step, warp);
  }
  const Step* next = run_plain(step, warp);
  for_each_lane(warp.active, [&](uint32_t lane) {
    const uint64_t address = warp.at<uint64_t>(step->results[0])[lane];
    if (address == 0) return;
    inspector->heap_allocated(address, arguments[lane], Findings::location(warp, step, lane));
  });
  of(warp.block).global_.forget_regions();
  return next;
}

const Step* BlockChecker::run_mark_local(const Step* step, Warp& warp) {
  BlockChecker& checker = of(warp.block);
  const uint32_t* addresses = warp.at<uint32_t>(step->operands[0]);
  const auto bytes = static_cast<uint32_t>(step->immediate);
  checker.bounds_.mark_local(warp, addresses, bytes);
  checker.undefined_.undefine_local(warp, addresses, bytes);
  return step + 1;
}

void BlockChecker::watch_for_deadlock(const Step* step, const Warp& warp) {
  if (++polls_ % kPollsPerClockRead != 0) return;
  const uint64_t now = monotonic_time();
  const uint64_t seen = std::exchange(progress_seen_, progress);
  if (idle_since_ == 0 || seen != progress_seen_) idle_since_ = now;
  if (now - idle_since_ <= inspector->deadlock_timeout_ns()) return;
  const bool in_cluster = ir::is_asynchronous(block_.code.instruction(step).op);
  warp.fault(in_cluster || polled_ == nullptr ? step : polled_, first_lane(warp.active),
             Status::LaunchFailure,
             fmt::format("deadlock: it has waited here for {:g} s, in which no kernel or copy has "
                         "changed memory; SOFTWARP_CHECK_PATIENCE sets that time",
                         static_cast<double>(inspector->deadlock_timeout_ns()) / 1e9));
}

const Step* BlockChecker::run_wait(const Step* step, Warp& warp) {
  BlockChecker& checker = of(warp.block);
  const ir::Op op = warp.block.code.instruction(step).op;
  if (op == ir::Op::ClusterArrive) checker.cluster_->clocks.arrive_in_cluster(warp);
  checker.watch_for_deadlock(step, warp);
  const Step* next = run_plain(step, warp);
  if (op == ir::Op::ClusterWait && next == step + 1)
    checker.cluster_->clocks.leave_cluster_barrier(warp);
  return next;
}

}  // namespace softwarp::engine::interpreter
