#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "ir/opcode.h"
#include "ir/value.h"

namespace softwarp::ir {

/// An affine form: what is known at compile time about the 32 lanes of a 32-bit value.
///
/// Unless it `varies`, lane l holds base + offsets[l], modulo 2^32. The base is one number that is
/// known only at run time, the value of lane 0. With `per_row` each row of lanes has its own.
struct AffineForm {
  bool varies = false;
  bool per_row = false;
  std::array<uint32_t, kWarpSize> offsets{};

  /// Known bits: every base is congruent to `residue` modulo 2 to the power `known_bits`.
  uint32_t known_bits = 0;
  uint32_t residue = 0;
  /// Bounds on every lane, as a signed number.
  int64_t low = std::numeric_limits<int32_t>::min();
  int64_t high = std::numeric_limits<int32_t>::max();

  static AffineForm varying() { return {.varies = true}; }
  static AffineForm exactly(const std::array<uint32_t, kWarpSize>& lanes);
  static AffineForm exactly(uint32_t value);

  /// Whether every lane's value is known.
  [[nodiscard]] bool is_exact() const { return !varies && !per_row && known_bits == 32; }
  [[nodiscard]] bool is_uniform() const;
  [[nodiscard]] bool is_uniform_in_rows(uint32_t row_lanes) const;
  [[nodiscard]] std::optional<uint32_t> constant() const;

  bool operator==(const AffineForm&) const = default;
};

// A row is `row_lanes` neighbouring lanes that share %tid.y, or the whole warp.

/// The same value, with a base for each row.
AffineForm by_rows(AffineForm form, uint32_t row_lanes);
/// The most specific form that describes both.
AffineForm join(const AffineForm& a, const AffineForm& b, uint32_t row_lanes);
/// The result of an integer operation on 32-bit values or predicates. Of a predicate, only whether
/// it is uniform means anything.
AffineForm apply_to_forms(Op op, std::span<const AffineForm> operands, uint32_t row_lanes);

}  // namespace softwarp::ir
