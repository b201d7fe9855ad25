#pragma once

#include <cstdint>
#include <string>

#include "machine/ledger.h"

namespace softwarp::machine {

/// What a card's sensors read. The utilisations are measured; the rest is a model of them, which
/// docs/guides/monitoring.md states.
struct Sensors {
  uint32_t kernel_percent = 0;
  uint32_t copy_percent = 0;
  uint32_t performance_state = 0;  ///< 0 for P0.
  uint32_t clock_mhz = 0;
  uint32_t memory_clock_mhz = 0;
  uint32_t celsius = 0;
  uint32_t milliwatts = 0;
  uint64_t millijoules = 0;  ///< Since the run began.
};

inline constexpr uint32_t kIdlePerformanceState = 8;

[[nodiscard]] Sensors read_sensors(const Ledger& ledger, const Card& card);

/// A share from 0 to 1, as a whole percentage.
[[nodiscard]] uint32_t percent(double share);

/// The first word of a process's command line. Empty if there is no such process.
[[nodiscard]] std::string process_name(pid_t process);

}  // namespace softwarp::machine
