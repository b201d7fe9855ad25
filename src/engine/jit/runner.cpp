#include "engine/jit/runner.h"

#include <algorithm>
#include <array>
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
  CodeInfo info{};
  entry_(nullptr, &info);
  const size_t site_bytes = align_up(info.sites * sizeof(Site), sizeof(CacheLine));
  std::byte* memory = workspace(site_bytes + info.state_bytes);
  std::fill_n(memory, site_bytes + info.control_bytes, std::byte{});
  state_ = memory + site_bytes;

  interpret = &interpret_step;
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
  for (Site* site = sites; reinterpret_cast<std::byte*>(site + 1) <= state_; ++site) {
    if (site->to_host != 0) *site = {};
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

bool Runner::take(interpreter::Block& block) {
  if (!variant_.handover().to_compiled(block, state_)) return false;
  use_memory_of(block);
  resumes = 1;
  position = block.state().position;
  prepared_ = index = block.state().index;
  end = index + 1;
  return true;
}

bool Runner::execute() {
  const bool deoptimised = enter() != 0;
  if (fault_) std::rethrow_exception(fault_);
  if (!deoptimised) return true;
  prepare_block();
  variant_.handover().to_interpreter(
      state_, {stopped_.begin(), stopped_.begin() + std::exchange(stopped_count_, 0)}, *block_);
  return false;
}

uint32_t Runner::enter() {
  if (setjmp(escape_) != 0) return 0;
  return entry_(this, state_);
}

void Runner::prepare_block() {
  if (std::exchange(prepared_, index) != index) block_->prepare(index, position);
}

void Runner::interpret_step(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes,
                            Site* site) {
  auto& runner = static_cast<Runner&>(*frame);
  try {
    runner.prepare_block();
    Warp& chosen = runner.block_->warp(warp);
    const Step* at = chosen.block.code.step(step);
    if (site != nullptr) *site = site_for(at, chosen, interpreter::first_lane(lanes));
    // Compiled code has made sure that no member of a collective is elsewhere.
    chosen.active = chosen.alive = lanes;
    at->run(at, chosen);
    chosen.alive = 0;
    return;
  } catch (...) {
    runner.fault_ = std::current_exception();
  }
  std::longjmp(runner.escape_, 1);
}

void Runner::stop_lanes(Frame* frame, uint32_t warp, uint32_t block, uint32_t lanes) {
  auto& runner = static_cast<Runner&>(*frame);
  if (lanes != 0) runner.stopped_[runner.stopped_count_++] = {warp, block, lanes};
}

}  // namespace softwarp::engine::jit
