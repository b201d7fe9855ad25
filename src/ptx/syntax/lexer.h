#pragma once

#include <cstdint>
#include <string_view>

#include "ptx/syntax/position.h"

namespace softwarp::ptx {

enum class TokenKind : uint8_t {
  Word,    ///< ld, %r1, $L__BB0_1
  Dotted,  ///< .global, .L2::128B
  Number,
  String,
  Symbol,
  End,
};

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;
  Position position;
};

/// Tokens from any point of a source, with one of lookahead.
class Lexer {
 public:
  explicit Lexer(Position start);

  [[nodiscard]] const Token& peek() const { return token_; }
  [[nodiscard]] bool at(std::string_view text) const { return token_.text == text; }
  [[nodiscard]] bool at(TokenKind kind) const { return token_.kind == kind; }
  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  Token expect(TokenKind kind, std::string_view description);
  [[noreturn]] void fail_expecting(std::string_view description) const;

  /// Passes over a { ... } without making tokens: most of a large module is never looked at.
  void skip_braces();
  /// Passes over the tokens that start on `line`.
  void skip_line(uint32_t line);

 private:
  [[nodiscard]] char ahead(size_t distance = 0) const;
  /// True if there was one.
  bool skip_comment();
  void skip_string();
  void skip_number();
  void skip_name();
  void scan();

  std::string_view text_;
  Position cursor_;
  Token token_;
};

}  // namespace softwarp::ptx
