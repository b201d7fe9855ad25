#include "ptx/syntax/declaration.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstring>
#include <limits>

#include "ptx/syntax/constant.h"
#include "ptx/syntax/initializer.h"

namespace softwarp::ptx {
namespace {

constexpr uint32_t kMaxAlignment = 1 << 20;
constexpr size_t kMaxDimensions = 16;
constexpr uint32_t kMaxCount = std::numeric_limits<uint32_t>::max();

uint32_t parse_alignment(Lexer& lexer) {
  const Position position = lexer.peek().position;
  const auto alignment = static_cast<uint32_t>(parse_count(lexer, kMaxAlignment));
  if (!std::has_single_bit(alignment)) malformed(position, "an alignment must be a power of two");
  return alignment;
}

/// Reads "(.managed, .unified(1, 2))". True if .managed is among them.
bool parse_attributes(Lexer& lexer) {
  bool managed = false;
  lexer.expect("(");
  for (int depth = 1; depth != 0;) {
    if (lexer.at(TokenKind::End)) lexer.fail_expecting("')'");
    managed = managed || lexer.at(".managed");
    depth += (lexer.at("(") ? 1 : 0) - (lexer.at(")") ? 1 : 0);
    lexer.next();
  }
  return managed;
}

/// Everything before the name.
Variable parse_specifiers(Lexer& lexer) {
  const auto space = find_state_space(lexer.peek().text);
  if (!space) lexer.fail_expecting("a state space");
  lexer.next();
  Variable variable;
  variable.space = *space;
  while (lexer.at(TokenKind::Dotted)) {
    if (lexer.accept(".align")) {
      variable.alignment = parse_alignment(lexer);
    } else if (lexer.at(".v2") || lexer.at(".v4")) {
      if (!variable.type.name.empty()) lexer.fail_expecting("a name");
      variable.components = lexer.next().text[2] - '0';
    } else if (lexer.accept(".attribute")) {
      variable.managed = parse_attributes(lexer);
    } else if (lexer.accept(".ptr")) {  // These describe what the parameter points to.
      if (find_state_space(lexer.peek().text)) lexer.next();
      if (lexer.accept(".align")) parse_alignment(lexer);
    } else if (const auto type = find_type(lexer.peek().text.substr(1))) {
      if (!variable.type.name.empty()) lexer.fail_expecting("a name");
      variable.type = *type;
      lexer.next();
    } else {
      break;
    }
  }
  if (variable.type.name.empty()) lexer.fail_expecting("a type");
  variable.alignment = std::max(variable.alignment, variable.type.bytes() * variable.components);
  return variable;
}

void check_size(const Variable& variable) {
  uint64_t max_count = kMaxVariableBytes / variable.type.bytes() / variable.components;
  for (const uint64_t extent : variable.dimensions) max_count /= std::max<uint64_t>(extent, 1);
  if (max_count == 0 || variable.dimensions.size() > kMaxDimensions) {
    malformed(variable.position, fmt::format("'{}' has over {} bytes or {} dimensions",
                                             variable.name, kMaxVariableBytes, kMaxDimensions));
  }
}

Variable parse_declarator(Lexer& lexer, Variable variable) {
  const Token name = lexer.expect(TokenKind::Word, "a name");
  variable.name = name.text;
  variable.position = name.position;
  if (lexer.accept("<")) {
    variable.name_count = parse_count(lexer, kMaxCount);
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    variable.dimensions.push_back(lexer.at("]") ? 0 : parse_integer(lexer));
    lexer.expect("]");
    check_size(variable);
  }
  return variable;
}

void skip_initializer(Lexer& lexer, Variable& variable) {
  variable.initializer = lexer.peek().position;
  if (!variable.dimensions.empty() && variable.dimensions[0] == 0) {
    variable.dimensions[0] = count_initializer_rows(variable);
    check_size(variable);
  }
  if (lexer.at("{")) return lexer.skip_braces();
  while (!lexer.at(";") && !lexer.at(",") && !lexer.at(TokenKind::End)) lexer.next();
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    parameters.push_back(parse_declarator(lexer, parse_specifiers(lexer)));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

Dim3 parse_extent(Lexer& lexer) {
  const auto count = [&] { return static_cast<uint32_t>(parse_count(lexer, kMaxCount)); };
  Dim3 extent{count()};
  if (lexer.accept(",")) extent.y = count();
  if (lexer.accept(",")) extent.z = count();
  return extent;
}

/// False if there is none.
bool parse_tuning_directive(Lexer& lexer, Signature& signature) {
  if (lexer.accept(".maxntid")) {
    signature.max_threads = parse_extent(lexer);
  } else if (lexer.accept(".reqntid")) {
    signature.required_threads = parse_extent(lexer);
  } else if (lexer.accept(".maxnreg")) {
    signature.max_registers = parse_extent(lexer).x;
  } else if (lexer.accept(".reqnctapercluster")) {
    signature.required_cluster = parse_extent(lexer);
  } else if (lexer.accept(".maxclusterrank")) {
    signature.largest_cluster = parse_extent(lexer).x;
  } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnctapersm") ||
             lexer.accept(".abi_preserve") || lexer.accept(".abi_preserve_control")) {
    parse_extent(lexer);
  } else if (lexer.accept(".pragma")) {
    skip_pragma(lexer);
  } else if (lexer.accept(".blocksareclusters")) {
    signature.blocks_are_clusters = true;
  } else if (lexer.accept(".explicitcluster")) {
    signature.explicit_cluster = true;
  } else {
    return lexer.accept(".noreturn");
  }
  return true;
}

/// A cheap test that avoids parsing the body. In an opcode such as ld.global, a letter or digit
/// precedes the state space; in a declaration none does.
bool may_declare_static_variables(std::string_view body) {
  for (const std::string_view space : {".global", ".const"}) {
    for (std::string_view rest = body;;) {
      const auto* found =
          static_cast<const char*>(memmem(rest.data(), rest.size(), space.data(), space.size()));
      if (found == nullptr) break;
      if (std::isalnum(static_cast<unsigned char>(found[-1])) == 0) return true;
      rest.remove_prefix(found - rest.data() + 1);
    }
  }
  return false;
}

}  // namespace

uint64_t Variable::bytes() const {
  uint64_t total = uint64_t{type.bytes()} * components;
  for (const uint64_t extent : dimensions) total *= extent;
  return total;
}

std::optional<StateSpace> find_state_space(std::string_view directive) {
  if (directive == ".reg") return StateSpace::Reg;
  if (directive == ".param") return StateSpace::Param;
  if (directive == ".global") return StateSpace::Global;
  if (directive == ".const") return StateSpace::Const;
  if (directive == ".shared") return StateSpace::Shared;
  if (directive == ".local") return StateSpace::Local;
  return std::nullopt;
}

std::vector<Variable> parse_variables(Lexer& lexer, Linkage linkage) {
  Variable common = parse_specifiers(lexer);
  common.linkage = linkage;
  std::vector<Variable> variables;
  do {
    variables.push_back(parse_declarator(lexer, common));
    if (lexer.accept("=")) skip_initializer(lexer, variables.back());
  } while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

Signature parse_signature(Lexer& lexer) {
  Signature signature;
  if (lexer.accept(".attribute")) parse_attributes(lexer);
  signature.results = parse_parameters(lexer);
  signature.position = lexer.peek().position;
  signature.name = lexer.expect(TokenKind::Word, "a name").text;
  signature.parameters = parse_parameters(lexer);
  while (parse_tuning_directive(lexer, signature)) {
  }
  if (!lexer.accept(";")) {
    signature.body = lexer.peek().position;
    lexer.skip_braces();
    const std::string_view text = signature.body->source->text;
    const size_t start = signature.body->offset;
    signature.declares_static_variables =
        may_declare_static_variables(text.substr(start, lexer.peek().position.offset - start));
  }
  return signature;
}

void skip_pragma(Lexer& lexer) {
  do {
    lexer.expect(TokenKind::String, "a string");
  } while (lexer.accept(","));
  lexer.expect(";");
}

}  // namespace softwarp::ptx
