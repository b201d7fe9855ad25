#include "engine/launch/grid.h"

#include <chrono>

#include "support/align.h"

namespace softwarp::engine {
namespace {

/// A card allocates shared memory in units of this size, and faults only past the last.
constexpr uint32_t kSharedGranule = 128;

uint64_t next_grid_id() {
  static std::atomic<uint64_t> last;
  return ++last;
}

uint32_t shared_size(const ir::Kernel& kernel, uint32_t dynamic_bytes) {
  const uint32_t end = dynamic_bytes != 0 ? kernel.dynamic_shared_base() + dynamic_bytes
                                          : ir::kReservedSharedBytes + kernel.static_shared_bytes;
  return align_up(end, kSharedGranule);
}

uint32_t local_size(const ir::Kernel& kernel, const Launch& launch) {
  const uint32_t stack = kernel.unbounded_stack ? launch.stack_bytes : 0;
  return align_up(kernel.local_bytes + stack, 16);
}

/// For each warp, the %tid.x, .y and .z of its lanes. Computing them takes longer than an empty
/// launch, so each thread caches the table for its latest block size.
std::shared_ptr<const std::vector<uint32_t>> list_thread_ids(Dim3 block) {
  thread_local Dim3 listed{0, 0, 0};
  thread_local std::shared_ptr<std::vector<uint32_t>> latest;
  if (block == listed) return latest;
  latest = std::make_shared<std::vector<uint32_t>>(align_up(block.volume(), ir::kWarpSize) * 3);
  std::vector<uint32_t>& table = *latest;
  size_t thread = 0;
  for (uint32_t z = 0; z < block.z; ++z) {
    for (uint32_t y = 0; y < block.y; ++y) {
      for (uint32_t x = 0; x < block.x; ++x, ++thread) {
        uint32_t* ids = &table[thread + thread / ir::kWarpSize * 2 * ir::kWarpSize];
        ids[0] = x;
        ids[ir::kWarpSize] = y;
        ids[size_t{2} * ir::kWarpSize] = z;
      }
    }
  }
  listed = block;
  return latest;
}

}  // namespace

Grid::Grid(const ir::Kernel& code, const Launch& request, Environment& device)
    : kernel(code),
      launch(request),
      environment(device),
      id(next_grid_id()),
      warps_per_block(static_cast<uint32_t>(divide_up(request.block.volume(), ir::kWarpSize))),
      shared_bytes(shared_size(code, request.dynamic_shared_bytes)),
      static_shared_bytes(shared_size(code, 0)),
      local_bytes(local_size(code, request)),
      thread_ids_(list_thread_ids(request.block)) {
  workspace_[0] = sizeof(workspace_);  // grid_workspace::wsSize in cooperative_groups' driver_abi.h
}

Region Grid::find_region(uint64_t address) const {
  const uint64_t workspace = workspace_address();
  if (workspace != 0 && address - workspace < sizeof(workspace_)) {
    return {workspace, workspace + sizeof(workspace_)};
  }
  return environment.find_region(address);
}

uint64_t Grid::workspace_address() const {
  return launch.cooperative ? reinterpret_cast<uintptr_t>(workspace_.data()) : 0;
}

uint64_t monotonic_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace softwarp::engine
