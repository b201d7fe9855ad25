#include "ptx/syntax/lexer.h"

#include <fmt/core.h>

#include <algorithm>

namespace softwarp::ptx {
namespace {

constexpr size_t kLongestQuote = 60;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }
bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

}  // namespace

Lexer::Lexer(Position start) : text_(start.source->text), cursor_(start) { scan(); }

Token Lexer::next() {
  const Token token = token_;
  scan();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(fmt::format("'{}'", text));
}

Token Lexer::expect(TokenKind kind, std::string_view description) {
  if (!at(kind)) fail_expecting(description);
  return next();
}

void Lexer::fail_expecting(std::string_view description) const {
  malformed(token_.position, at(TokenKind::End)
                                 ? fmt::format("expected {}, but the text ends", description)
                                 : fmt::format("expected {}, not '{}'", description,
                                               token_.text.substr(0, kLongestQuote)));
}

void Lexer::skip_braces() {
  const uint32_t first_line = token_.position.line;
  if (!at("{")) fail_expecting("'{'");
  for (size_t depth = 1; depth != 0;) {
    if (cursor_.offset >= text_.size()) {
      malformed(cursor_,
                fmt::format("the text ends before the '{{' of line {} is closed", first_line));
    }
    switch (text_[cursor_.offset]) {
      case '{': ++depth; break;
      case '}': --depth; break;
      case '\n': ++cursor_.line; break;
      case '"': skip_string(); continue;
      case '/':
        if (skip_comment()) continue;
        break;
      default: break;
    }
    ++cursor_.offset;
  }
  scan();
}

void Lexer::skip_line(uint32_t line) {
  while (!at(TokenKind::End) && token_.position.line == line) scan();
}

char Lexer::ahead(size_t distance) const {
  return cursor_.offset + distance < text_.size() ? text_[cursor_.offset + distance] : '\0';
}

bool Lexer::skip_comment() {
  if (ahead() != '/') return false;
  if (ahead(1) == '/') {
    cursor_.offset = std::min(text_.find('\n', cursor_.offset), text_.size());
    return true;
  }
  if (ahead(1) != '*') return false;
  const size_t end = text_.find("*/", cursor_.offset + 2);
  if (end == std::string_view::npos) malformed(cursor_, "the text ends inside this comment");
  cursor_.line += std::ranges::count(text_.substr(cursor_.offset, end - cursor_.offset), '\n');
  cursor_.offset = end + 2;
  return true;
}

void Lexer::skip_string() {
  const Position start = cursor_;
  for (++cursor_.offset; ahead() != '"'; cursor_.offset += ahead() == '\\' ? 2 : 1) {
    if (ahead() == '\0' || ahead() == '\n') malformed(start, "this string is not closed");
  }
  ++cursor_.offset;
}

void Lexer::skip_number() {
  const bool decimal = !is_one_of(ahead(1), "xXfFdD");
  while (continues_name(ahead()) || ahead() == '.') {
    const bool signed_exponent = decimal && is_one_of(ahead(), "eE") && is_one_of(ahead(1), "+-");
    cursor_.offset += signed_exponent ? 2 : 1;
  }
}

void Lexer::skip_name() {
  const bool dotted = ahead() == '.';
  ++cursor_.offset;
  while (continues_name(ahead()) || (dotted && ahead() == ':' && ahead(1) == ':')) {
    cursor_.offset += ahead() == ':' ? 2 : 1;
  }
}

void Lexer::scan() {
  do {
    for (; ahead() == ' ' || (ahead() >= '\t' && ahead() <= '\r'); ++cursor_.offset) {
      if (ahead() == '\n') ++cursor_.line;
    }
  } while (skip_comment());

  token_.position = cursor_;
  const char c = ahead();
  if (cursor_.offset >= text_.size()) {
    token_.kind = TokenKind::End;
  } else if (is_digit(c)) {
    token_.kind = TokenKind::Number;
    skip_number();
  } else if (continues_name(c) || (is_one_of(c, "%.") && continues_name(ahead(1)))) {
    token_.kind = c == '.' ? TokenKind::Dotted : TokenKind::Word;
    skip_name();
  } else if (c == '"') {
    token_.kind = TokenKind::String;
    skip_string();
  } else if (is_one_of(c, ",;[]{}()<>+-*/%&|^~!@:=?")) {
    token_.kind = TokenKind::Symbol;
    const bool paired = (is_one_of(c, "<>&|") && ahead(1) == c) ||
                        (is_one_of(c, "<>=!") && ahead(1) == '=' && ahead(2) != '=');
    cursor_.offset += paired ? 2 : 1;
  } else {
    malformed(cursor_, fmt::format("unexpected character {:#04x}", static_cast<unsigned char>(c)));
  }
  token_.text = text_.substr(token_.position.offset, cursor_.offset - token_.position.offset);
}

}  // namespace softwarp::ptx
