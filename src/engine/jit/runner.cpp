#include "engine/jit/runner.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/memory.h"
#include "support/align.h"
#include "support/shuffle.h"

namespace softwarp::engine::jit {
namespace {

using interpreter::Step;
using interpreter::Warp;

constexpr uint32_t kMaxSpinBudget = 1 << 16;
constexpr uint32_t kMinSpinBudget = 16;
/// Each warp uses some of the budget in each round, even if it waits only for an mbarrier.
constexpr uint32_t kMinAsynchronousSpinBudget = 256;
constexpr uint64_t kMaxReplayedJumps = 1 << 24;
/// A suspended block may be waiting for one of its own warps, which only the interpreter lets run.
constexpr uint32_t kMaxSuspensions = 256;

/// A block in which warps take turns is suspended after this many rounds, or after a few in which
/// nothing has changed.
constexpr uint32_t kMaxRounds = 1024;
constexpr uint32_t kMaxIdleRounds = 2;

uint64_t count_changes(const interpreter::BlockState& block) {
  uint64_t changes = 0;
  for (const interpreter::BlockState* member : block.cluster) changes += member->changes;
  return changes;
}

Site site_for(const Step* step, const Warp& warp, uint32_t lane) {
  using namespace interpreter;
  const ir::Op op = warp.block.code.instruction(step).op;
  const Window window =
      window_for(step, warp, step->space, LaneAccess::of(step, warp, lane, 1).address,
                 op == ir::Op::Load ? Access::Read : Access::Write);
  // Local memory is interleaved, and an atomic in shared memory has rules of its own.
  const bool is_plain =
      op == ir::Op::Atomic ? window.space == ir::Space::Global : window.space != ir::Space::Local;
  if (!is_plain) return {};
  return {window.begin, window.begin + window.size,
          reinterpret_cast<uintptr_t>(window.host) - window.begin};
}

}  // namespace

/// Sites and state, kept from launch to launch.
std::byte* Runner::workspace(size_t bytes) {
  thread_local std::vector<CacheLine> lines;
  lines.resize(std::max(lines.size(), bytes / sizeof(CacheLine) + 1));
  return lines.front().bytes.data();
}

Runner::Runner(const Grid& launched, const interpreter::Code& code, Variant& variant)
    : Frame{},
      variant_(variant),
      entry_(variant.entry()),
      steps_(code.step(0)),
      is_asynchronous_(code.is_asynchronous()),
      may_suspend_(is_asynchronous_ || launched.launch.cooperative ||
                   launched.launch.cluster.volume() > 1) {
  entry_(nullptr, &info_);
  if (info_.reduces_privately != 0)
    reductions_.emplace(launched.launch.grid.volume() * launched.launch.block.volume());
  const size_t site_bytes = align_up(info_.sites * sizeof(Site), sizeof(CacheLine));
  std::byte* memory = workspace(site_bytes + info_.state_bytes);
  std::fill_n(memory, site_bytes + info_.control_bytes, std::byte{});
  state_ = memory + site_bytes;

  interpret = &interpret_step;
  access = &access_memory;
  stop = &stop_lanes;
  failed = &launched.failed;
  parameters = launched.launch.parameters.data();
  addresses = variant.source().addresses.data();
  sites = reinterpret_cast<Site*>(memory);
  shared_bytes = launched.shared_bytes;
  local_bytes = launched.local_bytes;
  grid = launched.launch.grid;
  spin_budget = launched.launch.cooperative ? 0 : kMaxSpinBudget;
  adapt_spin_budget(false);
}

void Runner::adapt_spin_budget(bool waited) {
  spin_budget =
      std::clamp(waited ? spin_budget / 8 : spin_budget * 2,
                 is_asynchronous_ ? kMinAsynchronousSpinBudget : kMinSpinBudget, kMaxSpinBudget);
}

void Runner::restore_spin_budget() { spin_budget = kMaxSpinBudget; }

void Runner::shuffle(uint32_t first) {
  first_warp = first;
  poison = poison_word();
}

void Runner::use_memory_of(interpreter::Block& block) {
  if (std::exchange(block_, &block) == &block) return;
  // A generic access may have pointed a site at another block's shared memory.
  for (Site& site : std::span(sites, info_.sites)) {
    if (ir::space_of(site.begin) != ir::Space::Global) site = {};
  }
  Warp& first = block.warp(0);
  warps_ = &first;
  shared = first.block.shared;
  registers = first.at<std::byte>(0);
  local = first.local;
  if (!may_suspend_) return;
  resident_ = &residents_[&block];
  resident_->state.resize(divide_up(info_.state_bytes, sizeof(CacheLine)));
  state_ = resident_->state.front().bytes.data();
}

bool Runner::run(interpreter::Block& block, uint64_t& next, uint64_t last) {
  use_memory_of(block);
  resumes = 0;
  position = grid.position(next);
  index = next;
  end = last;
  const bool ended = execute();
  next = ended ? last : index + 1;
  return ended;
}

void Runner::adopt(interpreter::Block& block) {
  use_memory_of(block);
  resumes = 1;
  position = block.state().position;
  prepared_ = index = block.state().index;
  end = index + 1;
}

void Runner::take_started(interpreter::Block& block) {
  block.withdraw();
  use_memory_of(block);
  resident_->is_suspended = true;
  resident_->has_started = false;
}

bool Runner::take(interpreter::Block& block) {
  use_memory_of(block);
  if (!variant_.handover().to_compiled(block, state_)) return false;
  adopt(block);
  return true;
}

bool Runner::resume() {
  if (!execute()) return false;
  block_->finish();
  return true;
}

bool Runner::wake(interpreter::Block& block) {
  adopt(block);
  resident_->is_suspended = false;
  resumes = std::exchange(resident_->has_started, true) ? 1 : 0;
  return resume();
}

Outcome Runner::run_rounds() {
  interpreter::BlockState& block = block_->state();
  for (uint32_t round = 0, idle = 0;; ++round) {
    const uint64_t changes = block.changes;
    const Outcome outcome = enter();
    if (outcome != Outcome::Waiting) return outcome;
    resumes = 1;
    block.compiled_warps = variant_.handover().wake_warps(state_);
    idle = block.changes == changes ? idle + 1 : 0;
    if (idle == kMaxIdleRounds || round == kMaxRounds) return outcome;
  }
}

bool Runner::execute() {
  const Outcome outcome = run_rounds();
  if (fault_) report_fault();
  if (outcome == Outcome::Ended) {
    if (resident_ != nullptr) resident_->suspensions = 0;
    return true;
  }
  if (reductions_ && reductions_->close()) forget_sites();
  prepare_block();
  const Handover& handover = variant_.handover();
  const std::span stopped(stopped_.data(), std::exchange(stopped_count_, 0));
  if (resident_ != nullptr) {
    const uint64_t changes = count_changes(block_->state());
    if (std::exchange(resident_->changes_seen, changes) != changes && outcome == Outcome::Waiting)
      resident_->suspensions = 0;
    resident_->is_suspended = resident_->suspensions++ < kMaxSuspensions &&
                              (outcome == Outcome::Waiting || handover.suspend(state_, stopped));
    if (resident_->is_suspended) {
      if (outcome == Outcome::Deoptimised) adapt_spin_budget(true);
      return false;
    }
    resident_->suspensions = 0;
  }
  handover.to_interpreter(state_, {stopped.begin(), stopped.end()}, *block_);
  return false;
}

/// In another order of threads, another one may be the first to fault. The interpreter names the
/// same as always if it runs the block again, which does no harm now that the launch has failed.
void Runner::report_fault() {
  interpreter::BlockState& state = block_->state();
  state.order = {};
  if (!info_.order.is_default()) {
    block_->withdraw();
    block_->start(index, position);
    state.pausing = {.jumps = kMaxReplayedJumps};
    block_->run();
  }
  std::rethrow_exception(fault_);
}

void Runner::forget_sites() { std::fill_n(sites, info_.sites, Site{}); }

void Runner::update_site(const Step* step, const Warp& warp, uint32_t site) {
  Site window = site_for(step, warp, interpreter::first_lane(warp.active));
  if (reductions_ && !ir::is_windowed(step->space)) {
    const ir::Instruction& instruction = warp.block.code.instruction(step);
    const uint64_t to_allocation = window.to_host;
    if (is_commutative_reduction(instruction, variant_.source().reads)) {
      const std::optional<uint64_t> to_copy = reductions_->reduce(instruction, window);
      if (!to_copy) forget_sites();
      window.to_host = to_copy.value_or(to_allocation);
    } else {
      reductions_->share(window);
    }
    // A reduction commutes with its own copy, so it may be applied to the allocation itself.
    interpreter::for_each_lane(warp.active, [&](uint32_t lane) {
      const uint64_t address = interpreter::LaneAccess::of(step, warp, lane, 1).address;
      const bool is_own =
          window.to_host != to_allocation && address >= window.begin && address < window.end;
      if (is_own || !reductions_->touch(address)) return;
      forget_sites();
      window = {};
    });
  }
  if (site != kNoSite) sites[site] = window;
}

Outcome Runner::enter() {
  if (setjmp(escape_) != 0) return Outcome::Ended;
  block_->state().order = info_.order;
  const Outcome outcome = entry_(this, state_);
  block_->state().order = {};
  return outcome;
}

void Runner::prepare_block() {
  if (prepared_ == index) return;
  prepared_ = index;
  block_->prepare(index, position);
}

template <class Work>
void Runner::call_back(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes, Work work) {
  auto& runner = static_cast<Runner&>(*frame);
  try {
    runner.prepare_block();
    Warp& chosen = runner.warps_[warp];
    // Compiled code has made sure that no member of a collective is elsewhere.
    chosen.active = chosen.alive = lanes;
    work(chosen, runner.steps_ + step);
    chosen.alive = 0;
    return;
  } catch (...) {
    runner.fault_ = std::current_exception();
  }
  std::longjmp(runner.escape_, 1);
}

void Runner::interpret_step(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes) {
  call_back(frame, warp, step, lanes, [frame](Warp& chosen, const Step* at) {
    auto& runner = static_cast<Runner&>(*frame);
    if (runner.reductions_) {
      const ir::Op op = chosen.block.code.instruction(at).op;
      const bool may_use_memory = !ir::is_pure(op) && !ir::is_collective(op);
      if (may_use_memory && runner.reductions_->close()) runner.forget_sites();
    }
    if (at->run == &interpreter::run_barrier) {
      runner.must_wait = runner.block_->pass_barrier(chosen, at) ? 0 : 1;
      return;
    }
    at->run(at, chosen);
    runner.must_wait = chosen.has_yielded ? 1 : 0;
    if (!chosen.has_yielded) return;
    chosen.has_yielded = false;
    chosen.next_group();
  });
}

void Runner::access_memory(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes,
                           uint32_t site, AccessBuffer* buffer) {
  call_back(frame, warp, step, lanes, [=](Warp& chosen, const Step* at) {
    const ir::Instruction& access = chosen.block.code.instruction(at);
    for (size_t i = 0; i < access.operands.size(); ++i) {
      const ir::Value operand = access.operands[i];
      if (!operand.is_register) continue;
      const auto copy = [&]<class T>(T* slot) {
        // The other lanes of a tile's slot may be live.
        const auto* row = reinterpret_cast<const std::byte*>(buffer->rows[i].data());
        interpreter::for_each_lane(lanes, [&](uint32_t lane) {
          std::memcpy(&slot[lane], row + lane * sizeof(T), sizeof(T));
          if (i == 0) slot[lane] -= at->immediate;
        });
      };
      if (operand.type == ir::Type::B64) {
        copy(chosen.at<uint64_t>(at->operands[i]));
      } else {
        copy(chosen.at<uint32_t>(at->operands[i]));
      }
    }
    static_cast<Runner*>(frame)->update_site(at, chosen, site);
    at->run(at, chosen);
    for (size_t i = 0; i < access.results.size(); ++i) {
      std::memcpy(buffer->rows[i].data(), chosen.at<std::byte>(at->results[i]),
                  interpreter::slot_bytes(access.results[i].type));
    }
  });
}

void Runner::stop_lanes(Frame* frame, uint32_t warp, uint32_t block, uint32_t lanes) {
  auto& runner = static_cast<Runner&>(*frame);
  if (lanes != 0) runner.stopped_[runner.stopped_count_++] = {warp, block, lanes};
}

}  // namespace softwarp::engine::jit
