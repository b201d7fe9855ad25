#pragma once

#include <algorithm>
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
    const Address first = address_of(first_lane(lanes));
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const Address address = address_of(lane);
      addresses[lane] = (taking_part >> lane & 1) != 0 ? address : first;
    }
    Address low = first;
    Address high = first;
    Address bits = 0;
    for (const Address address : addresses) {
      low = std::min(low, address);
      high = std::max(high, address);
      bits |= address;
    }
    lowest = low;
    highest = high;
    address_bits = static_cast<uint32_t>(bits);
  }

  Mask lanes;
  /// Of the lanes that it was made with.
  Address lowest;
  Address highest;
  uint32_t address_bits;
  /// Lanes outside `lanes` repeat the first address, so that loops need no mask.
  std::array<Address, kWarpSize> addresses;

  /// Whether all bytes lie in [begin, begin + size).
  [[nodiscard]] bool within(Address begin, Address size) const {
    return size >= bytes && lowest >= begin && highest - begin <= size - bytes;
  }
  [[nodiscard]] bool is_uniform() const { return lowest == highest; }
  [[nodiscard]] bool is_aligned(uint32_t alignment) const {
    return (address_bits & (alignment - 1)) == 0;
  }
  /// The lanes for which `test` holds, whether they take part or not.
  template <class Test>
  [[nodiscard]] static Mask lanes_where(Test test) {
    Mask mask = 0;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) mask |= test(lane) ? 1U << lane : 0;
    return mask;
  }
  /// The lanes whose elements lie where they would if all lanes' followed `lane`'s in order.
  [[nodiscard]] Mask in_line_with(uint32_t lane) const {
    const Address start = addresses[lane] - Address{lane} * bytes;
    const uint32_t size = bytes;
    return lanes_where([&](uint32_t i) { return addresses[i] - start == i * size; });
  }
  /// Whether all 32 lanes access consecutive elements.
  [[nodiscard]] bool contiguous() const {
    return lanes == kAllLanes && highest - lowest == Address{kWarpSize - 1} * bytes &&
           in_line_with(0) == kAllLanes;
  }

  /// "write of 4 bytes"
  [[nodiscard]] std::string name() const {
    const char* verb = !writes ? "read" : reads ? "atomic update" : "write";
    return fmt::format("{} of {} byte{}", verb, bytes, bytes == 1 ? "" : "s");
  }
};

}  // namespace softwarp::engine::interpreter
