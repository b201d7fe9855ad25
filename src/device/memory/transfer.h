#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

// Copies and memsets of pitched memory, as a stream runs them.
namespace softwarp::device {

/// cudaDevAttrMaxPitch.
inline constexpr uint64_t kMaxPitch = 0x7fffffff;

/// The size of a box of memory.
struct Extent {
  uint64_t width = 0;  ///< In bytes.
  uint64_t height = 1;
  uint64_t depth = 1;

  [[nodiscard]] bool empty() const { return width == 0 || height == 0 || depth == 0; }
  [[nodiscard]] uint64_t bytes() const { return width * height * depth; }

  bool operator==(const Extent&) const = default;
};

/// Where a box lies: its first byte, and the steps to the next row and to the next slice.
struct Placement {
  uint64_t address = 0;
  uint64_t pitch = 0;
  uint64_t slice_pitch = 0;

  /// The distance from the box's first byte to just past its last. Throws if that overflows.
  [[nodiscard]] uint64_t span(const Extent& extent) const;

  bool operator==(const Placement&) const = default;
};

/// A validated 1D, 2D or 3D copy. transfers/copies.h makes one.
struct Copy {
  Placement destination;
  Placement source;
  Extent extent;
  std::shared_ptr<const std::byte[]> staging = nullptr;  ///< Owns the source, after staged().

  void run() const;

  /// A copy that writes what the source holds now, whenever it runs.
  [[nodiscard]] Copy staged() const;
};

/// A validated 1D, 2D or 3D memset.
struct Fill {
  Placement destination;
  Extent extent;
  uint32_t value = 0;
  uint32_t element_bytes = 1;  ///< 1, 2 or 4; it divides the width.

  void run() const;
};

}  // namespace softwarp::device
