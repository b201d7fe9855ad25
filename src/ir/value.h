#pragma once

#include <cstdint>

namespace softwarp::ir {

inline constexpr uint32_t kWarpSize = 32;

/// What a register holds for each lane. Operations give the bits their meaning.
enum class Type : uint8_t { Pred, B32, B64 };

/// A register or a constant. Registers may be assigned many times, and an assignment changes only
/// the lanes that execute it.
struct Value {
  uint64_t bits = 0;  ///< The constant, or the register's number.
  Type type = Type::B32;
  bool is_register = false;

  static constexpr Value constant(Type type, uint64_t bits) {
    if (type == Type::Pred) return {bits != 0 ? 1U : 0U, type, false};
    return {type == Type::B32 ? static_cast<uint32_t>(bits) : bits, type, false};
  }

  bool operator==(const Value&) const = default;
};

}  // namespace softwarp::ir
