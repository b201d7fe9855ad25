#include "device/modules/occupancy.h"

#include <algorithm>

#include "support/align.h"

// The units in which a multiprocessor hands out registers and shared memory are those of NVIDIA's
// occupancy calculator; the carveout sizes are in the Programming Guide, "Compute Capabilities".
namespace softwarp::device {
namespace {

constexpr uint32_t kWarpSize = 32;
constexpr uint32_t kRegisterUnit = 256;  ///< Per warp.
constexpr uint32_t kPartitions = 4;      ///< Each has its own share of the register file.

uint64_t blocks_by_registers(const machine::Profile& profile, uint32_t registers, uint32_t warps) {
  if (registers == 0) return profile.max_blocks_per_multiprocessor;
  const uint32_t per_warp = align_up(registers * kWarpSize, kRegisterUnit);
  if (per_warp * align_up(warps, kPartitions) > profile.registers_per_block) return 0;
  const uint32_t partitions = profile.sm() == 60 ? 2 : kPartitions;
  return profile.registers_per_multiprocessor / partitions / per_warp * partitions / warps;
}

uint64_t blocks_by_barriers(const machine::Profile& profile, uint32_t barriers) {
  const uint32_t blocks = profile.max_blocks_per_multiprocessor;
  if (profile.major < 9 || barriers == 0) return blocks;
  return (profile.major == 9 || profile.sm() == 100 ? 2 * blocks : blocks) / barriers;
}

/// The least shared memory, of at least `wanted` bytes, that a multiprocessor can be set to.
uint64_t carveout(const machine::Profile& profile, uint64_t wanted) {
  const uint64_t all = profile.shared_bytes_per_multiprocessor;
  if (profile.major < 7) return all;
  if (profile.sm() == 75) wanted = std::max<uint64_t>(wanted, 32 << 10);
  for (const uint64_t kib : {0, 8, 16, 32, 64, 100, 132, 164, 196}) {
    if (kib << 10 >= wanted) return std::min(kib << 10, all);
  }
  return all;
}

uint64_t blocks_by_shared(const machine::Profile& profile, const BlockResources& demand,
                          uint64_t dynamic) {
  if (dynamic > demand.max_dynamic_shared_bytes) return 0;
  const uint64_t per_block =
      align_up(demand.static_shared_bytes + dynamic + profile.reserved_shared_bytes_per_block,
               profile.major >= 8 ? 128 : 256);
  if (per_block == 0) return profile.max_blocks_per_multiprocessor;
  const uint64_t percent = demand.carveout_percent < 0 ? 100 : demand.carveout_percent;
  const uint64_t wanted = percent * profile.shared_bytes_per_multiprocessor / 100;
  return carveout(profile, std::max(wanted, per_block)) / per_block;
}

}  // namespace

uint32_t resident_blocks(const machine::Profile& profile, const BlockResources& demand,
                         uint64_t threads, uint64_t dynamic_shared_bytes) {
  if (threads == 0 || threads > profile.max_threads_per_block) return 0;
  const auto warps = static_cast<uint32_t>(divide_up(threads, kWarpSize));
  return std::min<uint64_t>({profile.max_blocks_per_multiprocessor,
                             profile.max_threads_per_multiprocessor / kWarpSize / warps,
                             blocks_by_registers(profile, demand.registers, warps),
                             blocks_by_barriers(profile, demand.barriers),
                             blocks_by_shared(profile, demand, dynamic_shared_bytes)});
}

uint32_t max_threads_for(const machine::Profile& profile, uint32_t registers) {
  const uint32_t per_warp = align_up(std::max(registers, 1U) * kWarpSize, kRegisterUnit);
  return profile.registers_per_block / per_warp / kPartitions * kPartitions * kWarpSize;
}

uint32_t max_registers_for(uint32_t registers_per_block, uint32_t threads) {
  const uint32_t warps = align_up(divide_up(threads, kWarpSize), kPartitions);
  return registers_per_block / warps / kRegisterUnit * kRegisterUnit / kWarpSize;
}

}  // namespace softwarp::device
