#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "ptx/lower/instruction.h"
#include "ptx/lower/kernel_lowering.h"

// The part of Instruction that deals with its name and modifiers.

namespace softwarp::ptx {

bool is_among(std::string_view word, std::string_view choices) {
  for (size_t at = choices.find(word); at != std::string_view::npos;
       at = choices.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || choices[at - 1] == ' ') && (end == choices.size() || choices[end] == ' ')) {
      return true;
    }
  }
  return false;
}

Instruction::Instruction(FunctionLowering& owner, const Statement& statement)
    : function(owner),
      builder(owner.builder),
      statement_(statement),
      modifiers_(statement.modifiers) {
  if (function.kernel.units.target_sm(position()) < 13 && has("f64")) {
    unsupported(position(), "f64 for a target before sm_13, which computes it as f32,");
  }
}

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::count(statement_.modifiers, modifier) != 0;
}

bool Instruction::take(std::string_view modifier) { return !take_any(modifier).empty(); }

std::string_view Instruction::take_any(std::string_view choices) {
  const auto found =
      std::ranges::find_if(modifiers_, [&](std::string_view m) { return is_among(m, choices); });
  if (found == modifiers_.end()) return {};
  const std::string_view modifier = *found;
  modifiers_.erase(found);
  return modifier;
}

std::string_view Instruction::take_one(std::string_view choices) {
  const std::string_view modifier = take_any(choices);
  if (modifier.empty()) refuse();
  return modifier;
}

void Instruction::take_all(std::string_view choices) {
  std::erase_if(modifiers_, [&](std::string_view m) { return is_among(m, choices); });
}

Type Instruction::take_type(std::string_view choices) {
  for (const std::string_view modifier : modifiers_) {
    const auto type = find_type(modifier);
    if (!type) continue;
    if (!is_among(modifier, choices)) refuse();
    take(modifier);
    return *type;
  }
  reject(position(), fmt::format("'{}' lacks a type", mnemonic()));
}

std::optional<Type> Instruction::last_type() const {
  for (const std::string_view modifier : std::views::reverse(modifiers_)) {
    if (const auto type = find_type(modifier)) return type;
  }
  return std::nullopt;
}

std::optional<ir::Rounding> Instruction::take_rounding() {
  if (take("rn")) return ir::Rounding::NearestEven;
  if (take("rz")) return ir::Rounding::TowardZero;
  if (take("rm")) return ir::Rounding::Down;
  if (take("rp")) return ir::Rounding::Up;
  return std::nullopt;
}

bool Instruction::take_flush() {
  return take("ftz") || (function.kernel.units.target_sm(position()) < 20 && has("f32"));
}

size_t Instruction::take_vector() {
  const std::string_view vector = take_any("v2 v4 v8");
  return vector.empty() ? 1 : vector[1] - '0';
}

ir::Space Instruction::take_space() {
  if (take("global const")) return ir::Space::Global;
  if (take("shared shared::cta")) return ir::Space::Shared;
  if (take("local param::func")) return ir::Space::Local;
  if (take("param::entry")) return ir::Space::Param;
  if (!take("param")) return ir::Space::Generic;
  // cvta and isspacep mean the kernel's parameters wherever they stand.
  const bool of_kernel = function.signature.is_kernel || is_among(mnemonic(), "cvta isspacep");
  return of_kernel ? ir::Space::Param : ir::Space::Local;
}

void Instruction::require(const Requirement& requirement, std::string_view feature) const {
  requirement.enforce(function.kernel.units.unit(position()), position(), feature);
}

void Instruction::refuse() const {
  unsupported(position(), fmt::format("instruction '{}'", statement_.opcode()));
}

void Instruction::reject(Position where, std::string_view cause) const {
  if (!modifiers_.empty()) refuse();
  malformed(where, cause);
}

void Instruction::finish() {
  if (!modifiers_.empty()) refuse();
  if (operands_used_ < operand_count()) {
    malformed(statement_.operands[operands_used_].position,
              fmt::format("too many operands for '{}'", mnemonic()));
  }
  // A value may be one of the registers that are about to change.
  for (size_t i = 0; i < writes_.size(); ++i) {
    ir::Term& value = writes_[i].second;
    if (std::ranges::any_of(writes_ | std::views::take(i),
                            [&](const auto& earlier) { return earlier.first == value.value; })) {
      const ir::Term copy = builder.add_register(value.type());
      builder.assign(copy, value);
      value = copy;
    }
  }
  for (const auto& [target, value] : writes_) {
    builder.assign(builder.term(target), value);
    function.half_fma.forget(target);
  }
  if (product_ && writes_.size() == 1 && !statement_.guard) {
    function.half_fma.note(writes_[0].first, std::move(*product_));
  }
}

}  // namespace softwarp::ptx
