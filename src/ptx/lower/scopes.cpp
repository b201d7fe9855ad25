#include "ptx/lower/scopes.h"

#include <fmt/core.h>

#include <charconv>
#include <ranges>
#include <utility>

namespace softwarp::ptx {
namespace {

constexpr size_t kMaxDigits = 10;

/// The parameterized declaration, such as %r<9>, that declares `name`.
const Variable* find_parameterized(
    const std::unordered_map<std::string_view, const Variable*>& parameterized,
    std::string_view name) {
  for (size_t digits = 1; digits < name.size() && digits <= kMaxDigits; ++digits) {
    const size_t split = name.size() - digits;
    if (name[split] < '0' || name[split] > '9') break;
    const auto found = parameterized.find(name.substr(0, split));
    if (found == parameterized.end()) continue;
    uint64_t number = 0;
    std::from_chars(name.data() + split, name.data() + name.size(), number);
    if (number < found->second->name_count) return found->second;
  }
  return nullptr;
}

}  // namespace

void Scopes::declare(Symbol symbol) {
  const Variable& variable = *symbol.variable;
  Scope& scope = scopes_.back();
  if (variable.name_count) {
    scope.parameterized[variable.name] = &variable;
  } else if (variable.name != "_" && scope.symbols.contains(variable.name)) {
    malformed(variable.position, fmt::format("'{}' is declared twice", variable.name));
  } else {
    add(scope, variable.name, std::move(symbol));
  }
}

void Scopes::declare(Label label) {
  if (!scopes_.back().labels.emplace(label.statement->name, label).second) {
    malformed(label.statement->position,
              fmt::format("label '{}' is defined twice", label.statement->name));
  }
}

const Symbol* Scopes::add(Scope& scope, std::string_view name, Symbol symbol) {
  const Variable& variable = *symbol.variable;
  if (variable.space == StateSpace::Reg) {
    const uint32_t count = variable.components * (variable.type.bits == 128 ? 2 : 1);
    for (uint32_t i = 0; i < count; ++i) {
      symbol.registers.push_back(registers_->add(register_type(variable.type)));
    }
  }
  return &(scope.symbols[name] = std::move(symbol));
}

const Symbol* Scopes::find(std::string_view name) {
  for (Scope& scope : std::views::reverse(scopes_)) {
    const auto found = scope.symbols.find(name);
    if (found != scope.symbols.end()) return &found->second;
    if (const Variable* declaration = find_parameterized(scope.parameterized, name)) {
      return add(scope, name, {declaration});
    }
  }
  return nullptr;
}

const Label* Scopes::find_label(std::string_view name) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    const auto found = scope.labels.find(name);
    if (found != scope.labels.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace softwarp::ptx
