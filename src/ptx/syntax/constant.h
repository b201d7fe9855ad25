#pragma once

#include <cstdint>

#include "ptx/syntax/lexer.h"
#include "ptx/syntax/type.h"

namespace softwarp::ptx {

// Constant expressions, which are evaluated as they are parsed.

/// Parentheses, braces and scopes may nest this deep.
inline constexpr int kMaxNesting = 256;

/// The value of a constant expression.
struct Constant {
  enum class Kind : uint8_t { Signed, Unsigned, F32, F64 };

  Kind kind = Kind::Signed;
  uint64_t bits = 0;

  [[nodiscard]] bool is_integer() const { return kind <= Kind::Unsigned; }
  /// The bits that stand for it where a `type` is expected.
  [[nodiscard]] uint64_t as(Type type) const;
};

bool starts_constant(const Token& token);
Constant parse_constant(Lexer& lexer);
uint64_t parse_integer(Lexer& lexer);
/// One integer literal, no greater than `limit`: for places where '>' or '-' ends the number.
uint64_t parse_count(Lexer& lexer, uint64_t limit);

}  // namespace softwarp::ptx
