#include "ptx/syntax/constant.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

namespace softwarp::ptx {
namespace {

using Kind = Constant::Kind;

double to_double(Constant c) {
  switch (c.kind) {
    case Kind::Signed: return static_cast<double>(static_cast<int64_t>(c.bits));
    case Kind::Unsigned: return static_cast<double>(c.bits);
    case Kind::F32: return std::bit_cast<float>(static_cast<uint32_t>(c.bits));
    default: return std::bit_cast<double>(c.bits);
  }
}

Constant from_double(double value) { return {Kind::F64, std::bit_cast<uint64_t>(value)}; }
Constant from_bool(bool value) { return {Kind::Signed, value ? 1U : 0U}; }

Constant parse_literal(const Token& token) {
  std::string_view text = token.text;
  const auto read = [&](auto value, auto... base) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), value, base...);
    if (error != std::errc() || end != text.data() + text.size()) {
      malformed(token.position, fmt::format("'{}' is not a number", token.text));
    }
    return value;
  };

  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  if ((prefix == 'f' && text.size() == 10) || (prefix == 'd' && text.size() == 18)) {
    text.remove_prefix(2);
    return {prefix == 'f' ? Kind::F32 : Kind::F64, read(uint64_t{}, 16)};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    return from_double(read(0.0));
  }
  const bool suffixed = text.ends_with('U');
  if (suffixed) text.remove_suffix(1);
  int base = text.starts_with('0') ? 8 : 10;
  if (prefix == 'x' || prefix == 'b') {
    base = prefix == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  const uint64_t bits = read(uint64_t{}, base);
  return {suffixed || bits >> 63 != 0 ? Kind::Unsigned : Kind::Signed, bits};
}

/// A binary operator's precedence, which is C's, or 0 for any other token.
int precedence(const Token& token) {
  static constexpr auto kLevels = std::to_array<std::pair<std::string_view, int>>({{"||", 1},
                                                                                   {"&&", 2},
                                                                                   {"|", 3},
                                                                                   {"^", 4},
                                                                                   {"&", 5},
                                                                                   {"==", 6},
                                                                                   {"!=", 6},
                                                                                   {"<", 7},
                                                                                   {">", 7},
                                                                                   {"<=", 7},
                                                                                   {">=", 7},
                                                                                   {"<<", 8},
                                                                                   {">>", 8},
                                                                                   {"+", 9},
                                                                                   {"-", 9},
                                                                                   {"*", 10},
                                                                                   {"/", 10},
                                                                                   {"%", 10}});
  for (const auto& [text, level] : kLevels) {
    if (token.text == text) return level;
  }
  return 0;
}

template <class T>
std::optional<Constant> compare(std::string_view op, T a, T b) {
  if (op == "==" || op == "!=") return from_bool((a == b) == (op == "=="));
  if (op == "<" || op == ">") return from_bool(op == "<" ? a < b : a > b);
  if (op == "<=" || op == ">=") return from_bool(op == "<=" ? a <= b : a >= b);
  return std::nullopt;
}

Constant combine_floats(const Token& op, double a, double b) {
  if (const auto result = compare(op.text, a, b)) return *result;
  if (op.text == "+" || op.text == "-") return from_double(op.text == "+" ? a + b : a - b);
  if (op.text == "*" || op.text == "/") return from_double(op.text == "*" ? a * b : a / b);
  malformed(op.position, fmt::format("'{}' takes integers", op.text));
}

Constant combine(const Token& token, Constant left, Constant right) {
  if (!left.is_integer() || !right.is_integer()) {
    return combine_floats(token, to_double(left), to_double(right));
  }
  const std::string_view op = token.text;
  const Kind kind = std::max(left.kind, right.kind);
  const uint64_t a = left.bits;
  const uint64_t b = right.bits;
  const auto value = [](Constant c, Kind as) {
    return as == Kind::Signed ? __int128_t{static_cast<int64_t>(c.bits)} : __int128_t{c.bits};
  };
  if (const auto result = compare(op, value(left, kind), value(right, kind))) return *result;
  if (op == "||" || op == "&&") return from_bool(op == "||" ? (a | b) != 0 : a != 0 && b != 0);
  if (op == "<<") return {left.kind, b < 64 ? a << b : 0};
  if (op == ">>") {
    return {left.kind, static_cast<uint64_t>(value(left, left.kind) >> std::min<uint64_t>(b, 64))};
  }
  if ((op == "/" || op == "%") && b == 0) malformed(token.position, "division by zero");
  switch (op[0]) {
    case '+': return {kind, a + b};
    case '-': return {kind, a - b};
    case '*': return {kind, a * b};
    case '/': return {kind, static_cast<uint64_t>(value(left, kind) / value(right, kind))};
    case '%': return {Kind::Unsigned, a % b};
    case '&': return {Kind::Unsigned, a & b};
    case '|': return {Kind::Unsigned, a | b};
    default: return {Kind::Unsigned, a ^ b};
  }
}

Constant parse_conditional(Lexer& lexer, int depth);

Constant parse_unary(Lexer& lexer, int depth) {
  if (depth > kMaxNesting) {
    malformed(lexer.peek().position, fmt::format("an expression nests over {} deep", kMaxNesting));
  }
  if (!starts_constant(lexer.peek())) lexer.fail_expecting("a number");
  const Token token = lexer.next();
  if (token.kind == TokenKind::Number) return parse_literal(token);
  if (token.text == "WARP_SZ") return {Kind::Signed, 32};
  if (token.text == "(" && (lexer.at(".s64") || lexer.at(".u64"))) {
    const Kind kind = lexer.next().text == ".s64" ? Kind::Signed : Kind::Unsigned;
    lexer.expect(")");
    return {kind, parse_unary(lexer, depth + 1).bits};
  }
  if (token.text == "(") {
    const Constant inner = parse_conditional(lexer, depth + 1);
    lexer.expect(")");
    return inner;
  }

  const Constant c = parse_unary(lexer, depth + 1);
  if (token.text == "+") return c;
  if (token.text == "!") return from_bool(c.bits == 0);
  if (token.text == "~") return {Kind::Unsigned, ~c.bits};
  if (c.is_integer()) return {c.kind, -c.bits};
  return {c.kind, c.bits ^ 1ULL << (c.kind == Kind::F32 ? 31 : 63)};
}

Constant parse_binary(Lexer& lexer, int above, int depth) {
  Constant left = parse_unary(lexer, depth);
  while (precedence(lexer.peek()) > above) {
    const Token op = lexer.next();
    left = combine(op, left, parse_binary(lexer, precedence(op), depth + 1));
  }
  return left;
}

Constant parse_conditional(Lexer& lexer, int depth) {
  const Constant condition = parse_binary(lexer, 0, depth);
  if (!lexer.accept("?")) return condition;
  const Constant then = parse_conditional(lexer, depth + 1);
  lexer.expect(":");
  const Constant otherwise = parse_conditional(lexer, depth + 1);
  return condition.bits != 0 ? then : otherwise;
}

}  // namespace

uint64_t Constant::as(Type type) const {
  if (is_integer() && type != kF32 && type != kF64) return bits;
  if (type.bits == 64) return std::bit_cast<uint64_t>(to_double(*this));
  return kind == Kind::F32 ? bits : std::bit_cast<uint32_t>(static_cast<float>(to_double(*this)));
}

bool starts_constant(const Token& token) {
  return token.kind == TokenKind::Number || token.text == "WARP_SZ" ||
         (token.text.size() == 1 &&
          std::string_view("(+-!~").find(token.text) != std::string_view::npos);
}

Constant parse_constant(Lexer& lexer) { return parse_conditional(lexer, 0); }

uint64_t parse_integer(Lexer& lexer) {
  const Position position = lexer.peek().position;
  const Constant constant = parse_constant(lexer);
  if (!constant.is_integer()) malformed(position, "expected an integer");
  return constant.bits;
}

uint64_t parse_count(Lexer& lexer, uint64_t limit) {
  const Token token = lexer.expect(TokenKind::Number, "a number");
  const Constant constant = parse_literal(token);
  if (!constant.is_integer() || constant.bits > limit) {
    malformed(token.position, fmt::format("expected an integer up to {}", limit));
  }
  return constant.bits;
}

}  // namespace softwarp::ptx
