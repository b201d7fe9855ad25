#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/function.h"
#include "ptx/syntax/body.h"

namespace softwarp::ptx {

/// A name declared inside a function.
struct Symbol {
  const Variable* variable = nullptr;
  /// For a register, one for each component; a 128-bit register has two.
  std::vector<ir::Value> registers{};
  /// For a variable in the frame, or a kernel's parameter.
  ir::Space space = ir::Space::Local;
  uint32_t offset = 0;
};

struct Label {
  const Statement* statement = nullptr;
  ir::BlockId block = 0;
};

/// The nested { } of a function, innermost first in every search.
class Scopes {
 public:
  explicit Scopes(ir::Registers& registers) : registers_(&registers) {}

  void open() { scopes_.emplace_back(); }
  void close() { scopes_.pop_back(); }

  /// The variable must outlive the scope.
  void declare(Symbol symbol);
  void declare(Label label);

  [[nodiscard]] const Symbol* find(std::string_view name);
  [[nodiscard]] const Label* find_label(std::string_view name) const;

 private:
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, const Variable*> parameterized;
    std::unordered_map<std::string_view, Label> labels;
  };

  const Symbol* add(Scope& scope, std::string_view name, Symbol symbol);

  ir::Registers* registers_;
  std::vector<Scope> scopes_;
};

/// The IR type that holds a PTX type, or half of a 128-bit one.
constexpr ir::Type register_type(Type type) {
  if (type == kPred) return ir::Type::Pred;
  return type.bits >= 64 ? ir::Type::B64 : ir::Type::B32;
}

}  // namespace softwarp::ptx
