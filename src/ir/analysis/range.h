#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/opcode.h"
#include "ir/value.h"

namespace softwarp::ir {

constexpr uint32_t bits_of(Type type) {
  if (type == Type::Pred) return 1;
  return type == Type::B64 ? 64 : 32;
}
constexpr uint64_t low_mask(uint32_t bits) { return bits >= 64 ? ~0ULL : (1ULL << bits) - 1; }
/// A register's bits as a signed number. A predicate is 0 or 1.
constexpr int64_t as_number(Type type, uint64_t bits) {
  return type == Type::B32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

/// What is known of one number: signed bounds, and its low bits.
struct Range {
  Type type = Type::B32;
  int64_t low = INT32_MIN;
  int64_t high = INT32_MAX;
  /// The number is congruent to `residue` modulo 2 to the power `known_bits`.
  uint32_t known_bits = 0;
  uint64_t residue = 0;

  static Range any(Type type);
  static Range exactly(Type type, uint64_t bits);
  /// If the bounds do not fit the type, the number may have wrapped around, and is unbounded.
  static Range between(Type type, __int128_t low, __int128_t high);
  [[nodiscard]] Range with_low_bits(uint32_t count, uint64_t bits) const;

  [[nodiscard]] std::optional<uint64_t> constant() const;
  [[nodiscard]] bool includes(uint64_t bits) const;

  bool operator==(const Range&) const = default;
};

Range join(const Range& a, const Range& b);
Range sum(const Range& a, const Range& b);
/// The result of a lane operation.
Range apply_to_ranges(Op op, std::span<const Range> operands);

}  // namespace softwarp::ir
