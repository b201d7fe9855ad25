#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/image/source.h"
#include "ptx/syntax/unit.h"

namespace softwarp::ptx {

/// What a module-level name stands for: exactly one of a function and a variable.
struct Definition {
  const Signature* function = nullptr;
  const Variable* variable = nullptr;

  [[nodiscard]] bool is_defined() const;
};

/// Translation units with the names between them resolved.
class LinkedUnits {
 public:
  explicit LinkedUnits(std::vector<Source> sources);

  /// A name as it is seen from `where`. The result may be a declaration that nothing defines.
  [[nodiscard]] std::optional<Definition> find(std::string_view name, Position where) const;

  /// What a .global or .const declaration inside a function stands for.
  [[nodiscard]] Definition static_variable(const Variable& declaration) const;
  /// A name as it is seen from the initializer of one of variables().
  [[nodiscard]] std::optional<Definition> find_from(const Variable& user, const Token& name) const;

  /// The defined functions, kernels included.
  [[nodiscard]] std::span<const Signature* const> functions() const { return functions_; }
  /// The defined variables that need device memory. Those inside functions come last.
  [[nodiscard]] std::span<const Variable* const> variables() const { return variables_; }
  [[nodiscard]] const Unit& unit(Position where) const { return units_[unit_of(where)]; }
  [[nodiscard]] int target_sm(Position where) const { return unit(where).target.sm; }
  [[nodiscard]] Target newest_target() const;
  [[nodiscard]] const auto& files(Position where) const { return units_[unit_of(where)].files; }
  /// The text of the top-level declaration around `where`, with any body or initializer.
  [[nodiscard]] std::string_view declaration(Position where) const;

  /// Of a function, or of one of variables(), given where those are. A function that nothing
  /// defines has an address at which calls fault: vtables point to __cxa_pure_virtual.
  [[nodiscard]] uint64_t address_of(Definition definition, Position use,
                                    std::span<const uint64_t> addresses) const;

  /// The functions that a pointer may lead to. Finding them reads the whole module, once.
  [[nodiscard]] std::span<const Signature* const> address_taken() const;

 private:
  using Names = std::unordered_map<std::string_view, Definition>;

  [[nodiscard]] size_t unit_of(Position where) const { return where.source - sources_.data(); }
  void declare(Definition definition);
  void number(Definition definition);
  void add_storage(const Variable& variable);

  std::vector<Source> sources_;
  std::vector<Unit> units_;
  std::vector<Names> private_names_;
  Names public_names_;
  std::vector<const Signature*> functions_;
  std::vector<const Variable*> variables_;
  std::unordered_map<const void*, size_t> numbers_;

  mutable std::once_flag searched_;
  mutable std::vector<const Signature*> address_taken_;
};

}  // namespace softwarp::ptx
