#pragma once

#include <string>
#include <vector>

#include "machine/sensors.h"

namespace softwarp::cli::smi {

/// One card at one moment.
struct Snapshot {
  const machine::Card& card;
  size_t card_count = 0;  ///< Of the whole machine.
  machine::MemoryUse memory;
  machine::Sensors sensors;
  std::vector<machine::Client> clients;
};

using Snapshots = std::vector<Snapshot>;

/// Rounded up, so that a little use does not read as none.
[[nodiscard]] inline uint64_t mebibytes(uint64_t bytes) { return (bytes + (1 << 20) - 1) >> 20; }

/// Commas and anything but printable ASCII become '?', since the name goes to terminals and into
/// CSV.
[[nodiscard]] inline std::string printable_name(pid_t process) {
  std::string name = machine::process_name(process);
  for (char& c : name) {
    if (c < ' ' || c > '~' || c == ',') c = '?';
  }
  return name;
}

}  // namespace softwarp::cli::smi
