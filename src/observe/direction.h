#pragma once

#include <optional>

#include "device/memory/process_memory.h"
#include "device/memory/transfer.h"

namespace softwarp::observe {

struct Direction {
  const char* name;           ///< "h2d", "d2h", "d2d", "peer" or "h2h".
  std::optional<int> device;  ///< The destination's, or else the source's.
};

inline Direction direction_of(const device::Copy& copy) {
  const auto device_at = [](uint64_t address) {
    const auto allocation = device::process_memory().space().find(address);
    return allocation && !allocation->on_host() ? std::optional(allocation->device) : std::nullopt;
  };
  const auto from = device_at(copy.source.address);
  const auto to = device_at(copy.destination.address);
  if (!to) return {from ? "d2h" : "h2h", from};
  return {!from ? "h2d" : from == to ? "d2d" : "peer", to};
}

}  // namespace softwarp::observe
