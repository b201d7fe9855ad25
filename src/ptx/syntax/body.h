#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/syntax/constant.h"
#include "ptx/syntax/declaration.h"

namespace softwarp::ptx {

// The syntax tree of a function's body, and its parser.

struct Operand {
  enum class Kind : uint8_t {
    Name,      ///< {!|-}name{.suffix}{+offset}, or name[offset] if `indexed`
    Constant,  ///< constant
    Address,   ///< [name+offset], or [offset]
    Vector,    ///< {items}
    Pair,      ///< item|item
    List,      ///< (items) of a call, or [items] of a texture
  };

  Kind kind = Kind::Name;
  Position position;
  std::string_view name{};
  std::string_view suffix{};  ///< Without the dot.
  bool negated = false;
  bool indexed = false;
  int64_t offset = 0;
  ptx::Constant constant{};
  std::vector<Operand> items{};

  [[nodiscard]] bool is_sink() const { return kind == Kind::Name && name == "_"; }
};

/// The file's number, the line and the column of a .loc. Line 0 is for code that belongs nowhere.
using SourcePoint = std::array<uint32_t, 3>;

struct Statement {
  enum class Kind : uint8_t {
    Instruction,  ///< {@guard} name.modifiers operands;
    Label,        ///< name:
    Targets,      ///< name: .branchtargets or .calltargets operands;
    Prototype,    ///< name: .callprototype signature;
    Variables,
    Scope,     ///< { body }
    Location,  ///< .loc point {, inlined_at caller}
  };

  Kind kind = Kind::Instruction;
  Position position;
  std::string_view name{};
  std::optional<Operand> guard{};
  std::vector<std::string_view> modifiers{};  ///< Without their dots.
  std::vector<Operand> operands{};
  std::vector<Variable> variables{};  ///< For a prototype, its parameters.
  std::vector<Statement> body{};
  SourcePoint point{};
  SourcePoint caller{};

  /// An instruction's name with its modifiers.
  [[nodiscard]] std::string opcode() const;
};

/// Parses the { ... } that starts at `start`.
std::vector<Statement> parse_body(Position start);

}  // namespace softwarp::ptx
