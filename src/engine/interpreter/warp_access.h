#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "engine/interpreter/warp.h"

namespace softwarp::engine::interpreter {

struct Manner {
  const Step* step;
  const Warp* warp;
  uint32_t bytes;
  bool reads;
  bool writes;
  bool ordered = false;
};

/// An access that some lanes are about to make, all in one state space.
template <class Address>
struct Touch : Manner {
  /// `address_of(lane)` is asked for every lane, but used only for those that take part.
  template <class AddressOf>
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the loop fills the array.
  Touch(const Manner& manner, Mask taking_part, AddressOf address_of)
      : Manner(manner), lanes(taking_part) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) addresses[lane] = address_of(lane);
    if (lanes == kAllLanes) return;
    const Address first = addresses[first_lane(lanes)];
    for_each_lane(~lanes, [&](uint32_t lane) { addresses[lane] = first; });
  }

  Mask lanes;
  /// The other lanes have the address of the first that takes part.
  alignas(16) std::array<Address, kWarpSize> addresses;

  /// Whether all lie in [begin, begin + size). It has no comparison, which SSE2 could not
  /// vectorise.
  [[nodiscard]] bool within(Address begin, Address size) const {
    if (size < bytes) return false;
    Address signs = 0;
    for (const Address address : addresses) {
      signs |= (address - begin) | (size - bytes - (address - begin));
    }
    return signs >> (8 * sizeof(Address) - 1) == 0;
  }

  /// Whether lane i is at element i of a run, for the whole warp.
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
