#pragma once

#include <bit>
#include <cstdint>

#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

/// An access to global memory as ranges of bytes. In a run, each lane's element is the previous
/// lane's or the one after it. A row of a tile is one, and so is a broadcast.
class Runs {
 public:
  explicit Runs(const WarpAccess<uint64_t>& access) : access_(&access), lanes_(access.lanes) {
    if (access.is_uniform()) {
      joined_ = repeats_ = kAllLanes;
      return;
    }
    const uint64_t* addresses = access.addresses.data();
    const uint64_t bytes = access.bytes;
    for (uint32_t i = 1; i < kWarpSize; ++i) {
      const uint64_t step = addresses[i] - addresses[i - 1];
      joined_ |= step == bytes ? 1U << i : 0;
      repeats_ |= step == 0 ? 1U << i : 0;
    }
    joined_ |= repeats_;
  }

  [[nodiscard]] Mask lanes() const { return lanes_; }
  [[nodiscard]] Runs only(Mask lanes) const {
    Runs part = *this;
    part.lanes_ = lanes;
    return part;
  }
  /// Whether two neighbouring lanes have one address.
  [[nodiscard]] bool repeats() const { return (repeats_ & lanes_ & lanes_ << 1) != 0; }
  /// Whether it is one run of 32 different elements.
  [[nodiscard]] bool is_contiguous() const {
    return starts() == 1 && lanes_ == kAllLanes && !repeats();
  }

  /// Calls `visit(address, bytes, lanes)` for each.
  template <class Visit>
  void for_each(Visit visit) const {
    const Mask inner = lanes_ & ~starts();
    for_each_lane(starts(), [&](uint32_t first) {
      const uint32_t last = first + std::countr_one(inner >> first >> 1);
      const uint64_t address = access_->addresses[first];
      visit(address, access_->addresses[last] - address + access_->bytes,
            (2U << last) - (1U << first));
    });
  }

 private:
  [[nodiscard]] Mask starts() const { return lanes_ & ~(joined_ & lanes_ << 1); }

  const WarpAccess<uint64_t>* access_;
  Mask lanes_;
  Mask joined_ = 0;
  Mask repeats_ = 0;
};

}  // namespace softwarp::engine::interpreter
