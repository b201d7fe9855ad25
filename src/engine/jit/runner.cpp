#include "engine/jit/runner.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "engine/interpreter/memory.h"
#include "support/align.h"

namespace softwarp::engine::jit {
namespace {

using interpreter::Step;
using interpreter::Warp;

constexpr uint32_t kMaxSpinBudget = 1 << 16;
constexpr uint32_t kMinSpinBudget = 16;
constexpr uint64_t kMaxReplayedJumps = 1 << 24;
/// A suspended block may be waiting for one of its own warps, which only the interpreter lets run.
constexpr uint32_t kMaxSuspensions = 256;

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

/// Sites and state, kept from launch to launch.
std::byte* workspace(size_t bytes) {
  thread_local std::vector<CacheLine> lines;
  lines.resize(std::max(lines.size(), bytes / sizeof(CacheLine) + 1));
  return lines.front().bytes.data();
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

Runner::Runner(const Grid& launched, Variant& variant)
    : Frame{}, variant_(variant), entry_(variant.entry()) {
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
  spin_budget = launched.launch.cooperative ? kMinSpinBudget : kMaxSpinBudget;
}

void Runner::adapt_spin_budget(bool waited) {
  spin_budget =
      std::clamp(waited ? spin_budget / 8 : spin_budget * 2, kMinSpinBudget, kMaxSpinBudget);
}

void Runner::use_memory_of(interpreter::Block& block) {
  if (std::exchange(block_, &block) == &block) return;
  // A generic access may have pointed a site at another block's shared memory.
  for (Site& site : std::span(sites, info_.sites)) {
    if (ir::space_of(site.begin) != ir::Space::Global) site = {};
  }
  const Warp& first = block.warp(0);
  shared = first.block.shared;
  registers = first.at<std::byte>(0);
  local = first.local;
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

bool Runner::take(interpreter::Block& block) {
  if (!variant_.handover().to_compiled(block, state_)) return false;
  adopt(block);
  return true;
}

bool Runner::wake(interpreter::Block& block) {
  const Suspended saved = std::move(suspended_.extract(&block).mapped());
  std::ranges::copy(saved.state, state_);
  adopt(block);
  return execute(saved.count);
}

void Runner::suspend(uint32_t count) {
  suspended_[block_] = {{state_, state_ + info_.state_bytes}, count};
  std::fill_n(state_, info_.control_bytes, std::byte{});
  adapt_spin_budget(true);
}

bool Runner::execute(uint32_t suspensions) {
  const bool deoptimised = enter() != 0;
  if (fault_) report_fault();
  if (!deoptimised) return true;
  if (reductions_ && reductions_->close()) forget_sites();
  prepare_block();
  const Handover& handover = variant_.handover();
  const std::span stopped(stopped_.data(), std::exchange(stopped_count_, 0));
  if (suspensions < kMaxSuspensions && handover.suspend(state_, stopped)) {
    suspend(suspensions + 1);
  } else {
    handover.to_interpreter(state_, {stopped.begin(), stopped.end()}, *block_);
  }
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
    std::optional<uint64_t> to_copy;
    if (is_commutative_reduction(instruction, variant_.source().reads)) {
      to_copy = reductions_->reduce(instruction, window);
      if (!to_copy) forget_sites();
      window.to_host = to_copy.value_or(0);
    } else {
      reductions_->share(window);
    }
    // A reduction commutes with its own copy, so it may be applied to the allocation itself.
    interpreter::for_each_lane(warp.active, [&](uint32_t lane) {
      const uint64_t address = interpreter::LaneAccess::of(step, warp, lane, 1).address;
      const bool is_own =
          to_copy.value_or(0) != 0 && address >= window.begin && address < window.end;
      if (is_own || !reductions_->touch(address)) return;
      forget_sites();
      window = {};
    });
  }
  if (site != kNoSite) sites[site] = window;
}

uint32_t Runner::enter() {
  if (setjmp(escape_) != 0) return 0;
  return entry_(this, state_);
}

void Runner::prepare_block() {
  if (std::exchange(prepared_, index) != index) block_->prepare(index, position);
}

template <class Work>
void Runner::call_back(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes, Work work) {
  auto& runner = static_cast<Runner&>(*frame);
  try {
    runner.prepare_block();
    Warp& chosen = runner.block_->warp(warp);
    // Compiled code has made sure that no member of a collective is elsewhere.
    chosen.active = chosen.alive = lanes;
    chosen.block.order = runner.info_.order;
    work(chosen, chosen.block.code.step(step));
    chosen.block.order = {};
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
    const ir::Op op = chosen.block.code.instruction(at).op;
    const bool may_use_memory = !ir::is_pure(op) && !ir::is_collective(op);
    if (may_use_memory && runner.reductions_ && runner.reductions_->close()) runner.forget_sites();
    at->run(at, chosen);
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
        std::memcpy(slot, buffer->rows[i].data(), sizeof(T) * ir::kWarpSize);
        for (uint32_t lane = 0; i == 0 && lane < ir::kWarpSize; ++lane) slot[lane] -= at->immediate;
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
