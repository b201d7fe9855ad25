#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx/syntax/lexer.h"
#include "ptx/syntax/type.h"
#include "support/dim3.h"

namespace softwarp::ptx {

// Declarations of variables and functions, and their parser.

/// No variable is larger.
inline constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 40;

enum class StateSpace : uint8_t { Reg, Global, Const, Shared, Local, Param };

/// In order of precedence when several units have the name.
enum class Linkage : uint8_t { Extern, Internal, Weak, Visible };

struct Variable {
  std::string_view name;
  Position position;
  StateSpace space = StateSpace::Reg;
  Linkage linkage = Linkage::Internal;
  Type type;
  uint32_t components = 1;  ///< .v2 or .v4
  uint32_t alignment = 0;
  std::vector<uint64_t> dimensions;    ///< The first is 0 for "[]".
  std::optional<uint32_t> name_count;  ///< %r<N> declares N registers.
  bool managed = false;
  std::optional<Position> initializer;

  [[nodiscard]] uint64_t bytes() const;
  /// Whether it lives as long as its module.
  [[nodiscard]] bool is_static() const {
    return space == StateSpace::Global || space == StateSpace::Const;
  }
};

/// The head of a kernel, a device function or a call prototype.
struct Signature {
  std::string_view name;
  Position position;
  Linkage linkage = Linkage::Internal;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::optional<Dim3> max_threads;
  std::optional<Dim3> required_threads;
  std::optional<uint32_t> max_registers;
  std::optional<Dim3> required_cluster{};
  std::optional<uint32_t> largest_cluster{};
  bool explicit_cluster = false;
  bool blocks_are_clusters = false;
  bool declares_static_variables = false;  ///< Its body may declare .global or .const ones.
  std::optional<Position> body;
};

std::optional<StateSpace> find_state_space(std::string_view directive);

/// Reads ".space ... a, b[2] = {...};", passing over initializers.
std::vector<Variable> parse_variables(Lexer& lexer, Linkage linkage);

/// Reads what follows .entry, .func or .callprototype, passing over a body.
Signature parse_signature(Lexer& lexer);

/// Reads what follows .pragma. Pragmas only steer NVIDIA's optimiser.
void skip_pragma(Lexer& lexer);

}  // namespace softwarp::ptx
