#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "engine/interpreter/warp.h"

namespace softwarp::engine::interpreter {

/// The properties of a memory access that all lanes share.
struct AccessInfo {
  const Step* step;
  const Warp* warp;
  uint32_t bytes;
  bool reads;
  bool writes;
  bool ordered = false;
};

/// A memory access as the checker sees it: some lanes of a warp, all in one state space.
template <class Address>
struct WarpAccess : AccessInfo {
  /// `address_of(lane)` is asked for every lane, but used only for those that take part.
  template <class AddressOf>
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the loop fills the array.
  WarpAccess(const AccessInfo& info, Mask taking_part, AddressOf address_of)
      : AccessInfo(info), lanes(taking_part) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) addresses[lane] = address_of(lane);
    if (lanes == kAllLanes) return;
    const Address first = addresses[first_lane(lanes)];
    for_each_lane(~lanes, [&](uint32_t lane) { addresses[lane] = first; });
  }

  Mask lanes;
  /// Lanes outside `lanes` repeat the first address, so that loops need no mask.
  alignas(16) std::array<Address, kWarpSize> addresses;

  /// Whether all addresses lie in [begin, begin + size). It tests sign bits, because SSE2 cannot
  /// vectorise 64-bit comparisons.
  [[nodiscard]] bool within(Address begin, Address size) const {
    if (size < bytes) return false;
    Address signs = 0;
    for (const Address address : addresses) {
      signs |= (address - begin) | (size - bytes - (address - begin));
    }
    return signs >> (8 * sizeof(Address) - 1) == 0;
  }

  [[nodiscard]] bool is_aligned(uint32_t alignment) const {
    Address bits = 0;
    for (const Address address : addresses) bits |= address;
    return (bits & (alignment - 1)) == 0;
  }
  /// Whether all 32 lanes access consecutive elements.
  [[nodiscard]] bool contiguous() const {
    Address differences = addresses[1] - addresses[0] - bytes;
    if (lanes != kAllLanes || differences != 0) return false;
    for (uint32_t i = 1; i < kWarpSize; ++i) differences |= addresses[i] - addresses[i - 1] - bytes;
    return differences == 0;
  }

  /// "write of 4 bytes"
  [[nodiscard]] std::string name() const {
    const char* verb = !writes ? "read" : reads ? "atomic update" : "write";
    return fmt::format("{} of {} byte{}", verb, bytes, bytes == 1 ? "" : "s");
  }
};

}  // namespace softwarp::engine::interpreter
