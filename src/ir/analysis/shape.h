#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/analysis/affine_form.h"
#include "ir/function.h"
#include "support/dim3.h"

namespace softwarp::ir {

/// What is known about how a value differs from lane to lane. It decides whether compiled code
/// holds the value in scalars or in a vector, and how it accesses memory through it.
struct Shape {
  /// What the bits of a 32-bit value mean if they are a NaN, from most to least specific. Compiled
  /// code canonicalises a NaN only when something reads its bits.
  enum class Nan : uint8_t {
    Absent,    ///< It is never a NaN.
    Deferred,  ///< Any NaN stands for the canonical one.
    Exact,     ///< The bits are the value.
  };

  /// A 64-bit value is base + scale * index, with the 32-bit index extended, unless it `varies`.
  /// That is exact even where the index wraps around, and it is how compilers form addresses.
  struct Wide {
    bool varies = false;
    bool per_row = false;  ///< Whether each row of lanes has its own base.
    int64_t scale = 0;
    bool is_signed = false;
    std::optional<uint64_t> constant{};

    bool operator==(const Wide&) const = default;
  };

  Type type = Type::B32;
  AffineForm word{};  ///< The value, or a 64-bit value's index. A predicate is uniform or varies.
  Wide wide{};
  Nan nan = Nan::Exact;

  static Shape of(Value constant);
  static Shape uniform(Type type) { return {type}; }
  static Shape varying(Type type);

  [[nodiscard]] bool is_uniform() const;
  [[nodiscard]] bool has_vector() const { return word.varies || wide.varies; }

  bool operator==(const Shape&) const = default;
};

/// The transfer functions of the shape analysis, for one size of thread block.
class ShapeRules {
 public:
  explicit ShapeRules(Dim3 block);

  /// The lanes in a row, which share %tid.y: 8 or 16 in a block of that width, and otherwise 32.
  /// Where a warp spans several rows, y * pitch + x is affine only within each.
  [[nodiscard]] uint32_t row_lanes() const { return row_lanes_; }

  /// %tid along an axis is the thread's linear index divided by `divisor`, and then modulo
  /// `modulus` unless that is 0. It goes on counting in the unused lanes of a partial warp.
  struct Axis {
    uint32_t divisor;
    uint32_t modulus;
  };
  [[nodiscard]] Axis axis(uint32_t number) const;

  struct Result {
    Shape shape;
    /// The operand that the index of a 64-bit result comes from.
    std::optional<size_t> index_source{};
  };
  /// The shape of each result, for the lanes that execute the instruction.
  [[nodiscard]] Result apply(const Instruction& instruction, std::span<const Shape> operands) const;
  [[nodiscard]] Shape join(const Shape& a, const Shape& b) const;

 private:
  [[nodiscard]] Shape special(SpecialRegister which) const;
  [[nodiscard]] Result lane_op(Op op, std::span<const Shape> operands) const;
  [[nodiscard]] Result wide_result(Op op, std::span<const Shape> operands) const;
  [[nodiscard]] AffineForm low_word(const Shape& value) const;

  Dim3 block_;
  uint32_t row_lanes_;
  std::array<AffineForm, 3> thread_ids_;
};

}  // namespace softwarp::ir
