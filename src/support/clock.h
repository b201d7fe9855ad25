#pragma once

#include <chrono>
#include <cstdint>

namespace softwarp {

/// The monotonic clock, which is the same in every process.
inline uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace softwarp
