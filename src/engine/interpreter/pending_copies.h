#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/interpreter/step.h"

namespace softwarp::engine::interpreter {

/// A cp.async that has been checked and not yet made, for lanes that have made equally many commits
/// and whose sources are near each other.
struct alignas(64) PendingCopy {
  Mask lanes;
  Mask partial;  ///< Those that read only `sizes` bytes, and fill the rest with zeros.
  uint32_t bytes;
  uint32_t group;  ///< How many commits its lanes had made.
  uint64_t base;   ///< The host address that `sources` are relative to.
  alignas(64) std::array<uint32_t, kWarpSize> targets;
  std::array<uint32_t, kWarpSize> sources;
  std::array<uint8_t, kWarpSize> sizes;
};

/// A warp's pending copies, oldest first, in a ring.
class PendingCopies {
 public:
  /// This many would fill any card's shared memory.
  static constexpr size_t kCapacity = 1 << 11;

  [[nodiscard]] size_t size() const { return size_; }
  PendingCopy& operator[](size_t index) { return ring_[(first_ + index) & (ring_.size() - 1)]; }

  /// The caller sets its fields.
  PendingCopy& add() {
    if (size_ == ring_.size()) grow();
    return (*this)[size_++];
  }
  /// Drops the oldest copies, as long as they have no lanes left.
  void drop_finished() {
    for (; size_ != 0 && (*this)[0].lanes == 0; --size_) ++first_;
  }
  void clear() { size_ = 0; }

 private:
  void grow();

  std::vector<PendingCopy> ring_;  ///< Its size is a power of two.
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace softwarp::engine::interpreter
