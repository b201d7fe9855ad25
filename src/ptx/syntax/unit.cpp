#include "ptx/syntax/unit.h"

#include <algorithm>
#include <charconv>
#include <iterator>

#include "ptx/syntax/body.h"
#include "support/error.h"

namespace softwarp::ptx {
namespace {

int parse_version(Lexer& lexer) {
  constexpr int kNewestMajor = kNewestKnownVersion / 10;
  lexer.expect(".version");
  const Token token = lexer.expect(TokenKind::Number, "a version");
  const char* begin = token.text.data();
  const char* end = begin + token.text.size();
  int major = 0;
  int minor = 0;
  const char* dot = std::from_chars(begin, end, major).ptr;
  if (major > kNewestMajor) {
    throw Error(Status::UnsupportedPtxVersion,
                "PTX version {} is newer than {}.x; build with an older CUDA toolkit", token.text,
                kNewestMajor);
  }
  if (end - dot < 2 || *dot != '.' || std::from_chars(dot + 1, end, minor).ptr != end) {
    malformed(token.position, "expected a version such as 8.0");
  }
  return major * 10 + std::min(minor, 9);
}

Target parse_target(Lexer& lexer) {
  Target target;
  const Position position = lexer.peek().position;
  do {
    const std::string_view name = lexer.expect(TokenKind::Word, "a target").text;
    if (name.starts_with("sm_") || name.starts_with("compute_")) {
      target = target_named(name.substr(name.find('_') + 1));
    }
  } while (lexer.accept(","));
  if (target.sm <= 0) malformed(position, "expected a target such as sm_80");
  return target;
}

Linkage parse_linkage(Lexer& lexer) {
  if (lexer.accept(".visible")) return Linkage::Visible;
  if (lexer.accept(".extern")) return Linkage::Extern;
  return lexer.accept(".weak") || lexer.accept(".common") ? Linkage::Weak : Linkage::Internal;
}

void parse_file(Lexer& lexer, Unit& unit) {
  const uint32_t line = lexer.next().position.line;
  const std::string_view digits = lexer.expect(TokenKind::Number, "a file's number").text;
  const std::string_view quoted = lexer.expect(TokenKind::String, "a file's name").text;
  uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  unit.files[number] = quoted.substr(1, quoted.size() - 2);
  lexer.skip_line(line);
}

void collect_static_variables(std::vector<Statement>& body, std::vector<Variable>& found) {
  for (Statement& statement : body) {
    collect_static_variables(statement.body, found);
    if (statement.kind != Statement::Kind::Variables) continue;
    for (Variable& variable : statement.variables) {
      if (variable.is_static()) found.push_back(std::move(variable));
    }
  }
}

void parse_definition(Lexer& lexer, Unit& unit) {
  const Linkage linkage = parse_linkage(lexer);
  if (lexer.at(".entry") || lexer.at(".func")) {
    const bool is_kernel = lexer.next().text == ".entry";
    Signature& function = unit.functions.emplace_back(parse_signature(lexer));
    function.is_kernel = is_kernel;
    function.linkage = linkage;
    if (function.declares_static_variables) {
      std::vector<Statement> body = parse_body(*function.body);
      collect_static_variables(body, unit.function_variables);
    }
  } else if (find_state_space(lexer.peek().text)) {
    std::ranges::move(parse_variables(lexer, linkage), std::back_inserter(unit.variables));
  } else {
    lexer.fail_expecting("a function, a variable or a directive");
  }
}

}  // namespace

Target target_named(std::string_view name) {
  Target target;
  std::from_chars(name.data(), name.data() + name.size(), target.sm);
  if (name.ends_with('a')) target.suffix = Target::Suffix::Architecture;
  if (name.ends_with('f')) target.suffix = Target::Suffix::Family;
  return target;
}

Unit parse_unit(const Source& source) {
  Lexer lexer({&source});
  Unit unit;
  unit.position = lexer.peek().position;
  unit.version = parse_version(lexer);
  lexer.expect(".target");
  unit.target = parse_target(lexer);
  // PTX before 2.3 has no such directive, and takes the host's size.
  if (lexer.accept(".address_size")) {
    if (lexer.at("32")) unsupported(lexer.peek().position, "PTX with 32-bit addresses");
    lexer.expect("64");
  }

  while (!lexer.at(TokenKind::End)) {
    if (lexer.at(".file")) {
      parse_file(lexer, unit);
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.skip_braces();
    } else if (lexer.accept(".pragma")) {
      skip_pragma(lexer);
    } else if (lexer.accept(".target")) {
      unit.target = std::max(unit.target, parse_target(lexer));
    } else if (lexer.accept(".alias")) {
      const Token name = lexer.expect(TokenKind::Word, "a name");
      lexer.expect(",");
      unit.aliases.push_back({name, lexer.expect(TokenKind::Word, "a name")});
      lexer.expect(";");
    } else if (!lexer.accept(";")) {
      const size_t begin = lexer.peek().position.offset;
      parse_definition(lexer, unit);
      unit.declarations.emplace_back(source.text.data() + begin,
                                     lexer.peek().position.offset - begin);
    }
  }
  return unit;
}

}  // namespace softwarp::ptx
