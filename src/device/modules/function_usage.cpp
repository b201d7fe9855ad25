// The members of Function that depend on its machine code.
#include <algorithm>

#include "device/contexts/context.h"
#include "device/modules/function.h"
#include "device/modules/library.h"

namespace softwarp::device {
namespace {

constexpr uint32_t kMaxBarriers = 16;
/// For a kernel without PTX, in a dry run. This many never limit occupancy.
constexpr uint32_t kTypicalRegisters = 32;
/// What a kernel needs besides its live values: addresses, temporaries and the stack pointer.
constexpr uint32_t kOverheadRegisters = 8;
/// Our frames hold every argument and saved register, so they are up to this much larger.
constexpr uint32_t kFrameRatio = 8;

}  // namespace

const ResourceUsage& Function::usage() {
  const engine::Resources& lowered = resources();
  const uint32_t threads = block_resources().max_threads;
  std::call_once(asked_ptxas_, [&] {
    const machine::Profile& profile = context().device().profile();
    const auto sm = static_cast<int>(profile.sm());
    if (module_->library().lacks_ptx(sm)) {
      usage_.registers = kTypicalRegisters;
      return;
    }
    try {
      usage_ = ask_ptxas(module_->code().excerpt(info_), info_, sm);
    } catch (const std::exception& error) {
      report_once(fmt::format("{}: its registers and local memory are estimates, so a card may "
                              "refuse a launch that passes here",
                              title()),
                  error.what());
      usage_.registers = std::min({lowered.live_registers + kOverheadRegisters, register_limit_,
                                   max_registers_for(profile.registers_per_block, threads)});
      usage_.stack_bytes = lowered.local_bytes;
    }
  });
  return usage_;
}

uint32_t Function::threads_with_registers(uint32_t wanted) {
  const machine::Profile& profile = context().device().profile();
  if (wanted <= max_threads_for(profile, register_limit_)) return wanted;
  return std::min(wanted, max_threads_for(profile, usage().registers));
}

uint32_t Function::occupancy(BlockResources demand, uint64_t threads, uint64_t dynamic_shared_bytes,
                             uint32_t wanted) {
  const auto blocks_with = [&](uint32_t registers, uint32_t barriers) {
    demand.registers = registers;
    demand.barriers = barriers;
    return std::min(wanted, resident_blocks(context().device().profile(), demand, threads,
                                            dynamic_shared_bytes));
  };
  const uint32_t most = blocks_with(0, 0);
  if (blocks_with(register_limit_, kMaxBarriers) == most) return most;
  return blocks_with(usage().registers, usage().barriers);
}

uint32_t Function::stack_bytes(uint32_t at_least) {
  // ptxas keeps at most the local variables, and spills the live values that have no register.
  const engine::Resources& lowered = resources();
  const uint32_t live = lowered.live_registers + kOverheadRegisters;
  const uint64_t most = lowered.local_bytes + 4 * (live - std::min(live, register_limit_));
  return most <= at_least ? at_least : std::max(at_least, usage().stack_bytes);
}

uint32_t Function::recursion_bytes(uint32_t limit) {
  if (!unbounded_stack_) return 0;
  const ResourceUsage& card = usage();
  const uint64_t most = uint64_t{limit} * kFrameRatio;
  if (card.smallest_frame_bytes == 0) return card.uses_alloca ? limit : most;
  // One level of recursion takes no more here than all of the kernel's functions together.
  const uint64_t levels = limit / card.smallest_frame_bytes;
  return std::min(most, levels * resources().local_bytes + (card.uses_alloca ? limit : 0));
}

}  // namespace softwarp::device
