#pragma once

#include <cstdint>

namespace softwarp {

/// The extent of a grid or a block, or a position in one.
struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  [[nodiscard]] constexpr uint64_t volume() const { return uint64_t{x} * y * z; }

  /// Axis 0 is x.
  [[nodiscard]] constexpr uint32_t along(uint64_t axis) const {
    return axis == 0 ? x : axis == 1 ? y : z;
  }

  /// The position of the element with this linear index, in which x varies fastest.
  [[nodiscard]] constexpr Dim3 position(uint64_t index) const {
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }

  bool operator==(const Dim3&) const = default;
};

}  // namespace softwarp
