#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/function.h"
#include "support/dim3.h"

namespace softwarp::ir {

/// Some bytes of a kernel's parameters, and their value.
struct Parameter {
  uint32_t offset = 0;
  uint32_t bytes = 0;
  uint64_t value = 0;

  bool operator==(const Parameter&) const = default;
};

/// What holds in every launch that one compilation of a kernel serves.
struct Assumptions {
  /// In a grid with at most this many threads along x, a thread's global index can be scaled a
  /// little and still fit an int.
  static constexpr uint64_t kSmallGridThreads = uint64_t{1} << 27;

  Dim3 block;
  bool small_grid = false;
  uint32_t parameter_bytes = 0;
  uint32_t shared_bytes = 0;  ///< A block has at least these, with the reserved part.
  std::vector<Parameter> parameters{};
  bool cooperative = false;  ///< Whether blocks are expected to wait for each other.

  /// The value of a load's result number `index`, if it is one of the `parameters`.
  [[nodiscard]] std::optional<uint64_t> loaded(const Instruction& load, uint64_t address,
                                               size_t index) const {
    const uint64_t offset = address + load.immediate + index * load.element_bytes;
    for (const Parameter& known : parameters) {
      if (load.space == Space::Param && known.offset == offset && known.bytes == load.element_bytes)
        return known.value;
    }
    return std::nullopt;
  }

  bool operator==(const Assumptions&) const = default;
};

}  // namespace softwarp::ir
