#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace softwarp::ptx {

/// One of PTX's fundamental types, or an alternate format.
struct Type {
  enum class Kind : uint8_t { Bits, Unsigned, Signed, Float, BFloat, Format, Predicate, Opaque };

  std::string_view name;  ///< Without the dot.
  Kind kind = Kind::Bits;
  uint32_t bits = 0;  ///< In all, so 32 for f16x2.

  [[nodiscard]] constexpr uint32_t bytes() const { return (bits + 7) / 8; }
  [[nodiscard]] constexpr bool is_integer() const { return kind <= Kind::Signed; }
  [[nodiscard]] constexpr bool is_signed() const { return kind == Kind::Signed; }
  [[nodiscard]] constexpr bool is_float() const {
    return kind == Kind::Float || kind == Kind::BFloat;
  }
  [[nodiscard]] constexpr bool is_pair() const { return name.ends_with("x2"); }
  [[nodiscard]] constexpr bool is_packed_integer() const {
    return name == "u16x2" || name == "s16x2" || name == "u8x4" || name == "s8x4";
  }
  /// f16, bf16, or a pair of them.
  [[nodiscard]] constexpr bool is_half() const { return is_float() && (bits == 16 || is_pair()); }

  constexpr bool operator==(const Type& other) const { return name == other.name; }
};

inline constexpr Type kPred{"pred", Type::Kind::Predicate, 1};
inline constexpr Type kU16{"u16", Type::Kind::Unsigned, 16};
inline constexpr Type kU32{"u32", Type::Kind::Unsigned, 32};
inline constexpr Type kS32{"s32", Type::Kind::Signed, 32};
inline constexpr Type kU64{"u64", Type::Kind::Unsigned, 64};
inline constexpr Type kF16{"f16", Type::Kind::Float, 16};
inline constexpr Type kF32{"f32", Type::Kind::Float, 32};
inline constexpr Type kF64{"f64", Type::Kind::Float, 64};

std::optional<Type> find_type(std::string_view name);

}  // namespace softwarp::ptx
