#include "engine/jit/runner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "engine/interpreter/memory.h"
#include "support/align.h"

namespace softwarp::engine::jit {
namespace {

using interpreter::Step;
using interpreter::Warp;

/// The spin budget starts large enough for a loop that has an atomic but does not really wait. It
/// shrinks while blocks keep deoptimising.
constexpr uint32_t kMaxSpinBudget = 1 << 14;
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

void execute(Warp& warp, const Step* step, uint32_t lanes) {
  // Compiled code has made sure that no member of a collective is elsewhere.
  warp.active = warp.alive = lanes;
  step->run(step, warp);
  warp.alive = 0;
}

}  // namespace

Runner::Runner(const Grid& launched, const Variant& variant) : Frame{}, entry_(variant.entry()) {
  const auto needs = std::bit_cast<MemoryNeeds>(entry_(nullptr, nullptr));
  const size_t site_bytes = align_up(needs.sites * sizeof(Site), sizeof(CacheLine));
  std::byte* memory = workspace(site_bytes + needs.state_bytes);
  std::fill_n(memory, site_bytes, std::byte{});
  state_ = memory + site_bytes;

  interpret = &interpret_step;
  access = &access_memory;
  deoptimise = &deoptimise_lanes;
  failed = &launched.failed;
  parameters = launched.launch.parameters.data();
  addresses = variant.addresses();
  sites = reinterpret_cast<Site*>(memory);
  shared_bytes = launched.shared_bytes;
  local_bytes = launched.local_bytes;
  grid = launched.launch.grid;
  spin_budget = launched.launch.cooperative ? kMinSpinBudget : kMaxSpinBudget;
}

bool Runner::run(interpreter::Block& block, uint64_t& next, uint64_t last) {
  if (block_ != &block) {
    block_ = &block;
    // A generic access may have pointed a site at another block's shared memory.
    std::fill(reinterpret_cast<std::byte*>(sites), state_, std::byte{});
    const Warp& first = block.warp(0);
    shared = first.block.shared;
    registers = first.at<std::byte>(0);
    local = first.local;
  }
  position = grid.position(next);
  index = next;
  end = last;
  const bool deoptimised = enter() != 0;
  if (fault_) std::rethrow_exception(fault_);
  next = deoptimised ? index + 1 : last;
  spin_budget =
      std::clamp(deoptimised ? spin_budget / 4 : spin_budget * 2, kMinSpinBudget, kMaxSpinBudget);
  return !deoptimised;
}

uint64_t Runner::enter() {
  if (setjmp(escape_) != 0) return 0;
  return entry_(this, state_);
}

template <class Work>
void Runner::call_back(Frame* frame, uint32_t warp, uint32_t step, Work work) {
  auto& runner = static_cast<Runner&>(*frame);
  try {
    if (runner.prepared_ != runner.index) runner.block_->prepare(runner.index, runner.position);
    runner.prepared_ = runner.index;
    Warp& chosen = runner.block_->warp(warp);
    return work(chosen, chosen.block.code.step(step));
  } catch (...) {
    runner.fault_ = std::current_exception();
  }
  std::longjmp(runner.escape_, 1);
}

void Runner::interpret_step(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes) {
  call_back(frame, warp, step, [=](Warp& chosen, const Step* at) { execute(chosen, at, lanes); });
}

void Runner::access_memory(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes, Site* site,
                           uint32_t span) {
  using namespace interpreter;
  call_back(frame, warp, step, [=](Warp& chosen, const Step* at) {
    const ir::Op op = chosen.block.code.instruction(at).op;
    const Window window =
        window_for(at, chosen, at->space, LaneAccess::of(at, chosen, first_lane(lanes), 1).address,
                   op == ir::Op::Load ? Access::Read : Access::Write);
    // Local memory is interleaved, and an atomic in shared memory has rules of its own.
    const bool is_plain =
        op == ir::Op::Atomic ? window.space == ir::Space::Global : window.space != ir::Space::Local;
    *site = {window.begin, is_plain && window.size >= span ? window.size - span + 1 : 0,
             window.host};
    execute(chosen, at, lanes);
  });
}

void Runner::deoptimise_lanes(Frame* frame, uint32_t warp, uint32_t step, uint32_t lanes) {
  if (lanes == 0) return;
  call_back(frame, warp, step, [=](Warp& chosen, const Step* at) {
    static_cast<Runner*>(frame)->block_->make_runnable(chosen, at, lanes);
  });
}

}  // namespace softwarp::engine::jit
