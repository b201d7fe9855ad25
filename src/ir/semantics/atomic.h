#pragma once

#include <cstdint>

#include "numerics/half.h"

/// The updates that only atomic operations make: each maps the old value to the new.
namespace softwarp::ir::semantics {

// clang-format off
template <class U> U exchange(U /*old*/, U b) { return b; }
template <class U> U compare_and_swap(U old, U b, U c) { return old == b ? c : old; }
// clang-format on

inline uint32_t wrapping_increment(uint32_t old, uint32_t b) { return old >= b ? 0 : old + 1; }
inline uint32_t wrapping_decrement(uint32_t old, uint32_t b) { return old - 1 >= b ? b : old - 1; }

/// Adds both halves of two words, given the conversions of their format.
template <auto Widen, auto Narrow>
uint32_t add_halves(uint32_t old, uint32_t b) {
  const auto sum = [=](int shift) {
    return uint32_t{Narrow(Widen(static_cast<uint16_t>(old >> shift)) +
                           Widen(static_cast<uint16_t>(b >> shift)))}
           << shift;
  };
  return sum(0) | sum(16);
}

inline uint32_t add_f16x2(uint32_t old, uint32_t b) {
  return add_halves<numerics::f16_to_float, numerics::float_to_f16>(old, b);
}
inline uint32_t add_bf16x2(uint32_t old, uint32_t b) {
  return add_halves<numerics::bf16_to_float, numerics::float_to_bf16>(old, b);
}

/// An mbarrier is opaque to programs. Ours holds the pending count in its low bits, then the
/// expected count, then the bytes that are still to come, and the phase's parity in the top bit.
inline constexpr uint32_t kMbarrierCountBits = 20;
inline constexpr uint64_t kMbarrierCountMask = (1U << kMbarrierCountBits) - 1;
inline constexpr uint32_t kMbarrierPhaseBit = 63;

/// The state after `count` arrivals. The low word of `changes` is subtracted from the expected
/// count (arrive_drop), and the high word is added to the outstanding bytes (the tx-count).
inline uint64_t mbarrier_arrive(uint64_t old, uint64_t count, uint64_t changes) {
  constexpr uint32_t kBytesAt = 2 * kMbarrierCountBits;
  const uint64_t expected = ((old >> kMbarrierCountBits) - changes) & kMbarrierCountMask;
  const uint64_t pending = (old - count) & kMbarrierCountMask;
  const uint64_t bytes =
      ((old >> kBytesAt) + (changes >> 32)) % (1U << (kMbarrierPhaseBit - kBytesAt));
  const bool completes = (pending | bytes) == 0;
  const uint64_t phase = (old >> kMbarrierPhaseBit) + (completes ? 1 : 0);
  return phase << kMbarrierPhaseBit | bytes << kBytesAt | expected << kMbarrierCountBits |
         (completes ? expected : pending);
}

}  // namespace softwarp::ir::semantics
