#pragma once

#include <cstdint>

#include "machine/profile.h"

// The occupancy calculator.
namespace softwarp::device {

/// The resources that one block of a kernel uses, which decide its occupancy.
struct BlockResources {
  uint32_t max_threads = 0;
  uint32_t registers = 0;  ///< Per thread.
  uint32_t barriers = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t max_dynamic_shared_bytes = 0;
  int carveout_percent = -1;  ///< The share of on-chip memory wanted as shared memory; -1 for all.
};

/// How many blocks of this size one multiprocessor holds at once. 0 if one would not fit.
[[nodiscard]] uint32_t resident_blocks(const machine::Profile& profile,
                                       const BlockResources& demand, uint64_t threads,
                                       uint64_t dynamic_shared_bytes);

/// The most threads of a block with which this many registers per thread still fit.
[[nodiscard]] uint32_t max_threads_for(const machine::Profile& profile, uint32_t registers);

/// The most registers per thread with which a block of this size still fits.
[[nodiscard]] uint32_t max_registers_for(uint32_t registers_per_block, uint32_t threads);

}  // namespace softwarp::device
