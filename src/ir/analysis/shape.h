#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/function.h"
#include "ir/analysis/affine_form.h"
#include "support/dim3.h"

namespace softwarp::ir {

/// How the lanes of a value relate, which decides whether it takes scalars or vectors to hold it.
struct Shape {
  /// About the bits of a 32-bit value, if they are a NaN. In order of generality.
  enum class Nan : uint8_t {
    Absent,
    Deferred,  ///< They stand for the canonical NaN.
    Exact,
  };

  /// A 64-bit value is base + scale * index, with the 32-bit index extended, unless it `varies`.
  /// That is exact even where the index wraps around, and it is how compilers form addresses.
  struct Wide {
    bool varies = false;
    bool per_row = false;  ///< Of the base.
    int64_t scale = 0;
    bool is_signed = false;
    std::optional<uint64_t> constant{};

    bool operator==(const Wide&) const = default;
  };

  Type type = Type::B32;
  WordForm word{};  ///< The value, or a 64-bit value's index. A predicate is uniform or varies.
  Wide wide{};
  Nan nan = Nan::Exact;

  static Shape of(Value constant);
  static Shape uniform(Type type) { return {type}; }
  static Shape varying(Type type);

  [[nodiscard]] bool is_uniform() const;
  [[nodiscard]] bool has_vector() const { return word.varies || wide.varies; }

  bool operator==(const Shape&) const = default;
};

/// The rules for shapes, given the dimensions of the block.
class ShapeRules {
 public:
  explicit ShapeRules(Dim3 block);

  /// In a block that is 8 or 16 wide, a warp spans rows, and y * pitch + x is linear only in each.
  [[nodiscard]] uint32_t row_lanes() const { return row_lanes_; }

  /// %tid along an axis is the thread's number divided by `divisor`, and then modulo `modulus`
  /// unless that is 0. It goes on counting in the lanes that a ragged warp lacks.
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
  [[nodiscard]] WordForm low_word(const Shape& value) const;

  Dim3 block_;
  uint32_t row_lanes_;
  std::array<WordForm, 3> thread_ids_;
};

}  // namespace softwarp::ir
