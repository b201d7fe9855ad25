#include <fmt/core.h>

#include <algorithm>

#include "ptx/lower/instruction.h"

// The part of Instruction that checks the types of operands: PTX ISA, "Type Information for
// Instructions and Operands" and "Operand Size Exceeding Instruction-Type Size".

namespace softwarp::ptx {
namespace {

/// The lowering rules of these instructions read each operand with the type that the manual gives
/// it, so it can be checked. Other rules only move bits.
constexpr std::string_view kStrict =
    "add addc sub subc mul mad madc mul24 mad24 fma div rem sad abs neg min max rcp sqrt rsqrt sin "
    "cos lg2 ex2 tanh copysign testp set setp selp slct and or xor not cnot shl shr popc clz brev "
    "bfind bfe bfi szext dp4a dp2a atom red mov";
constexpr std::string_view kWidening = "ld ldu st cvt";

bool is_number(Type type) { return type.is_integer() && type.kind != Type::Kind::Bits; }

/// ptxas takes an .f16x2 register for an integer.
bool is_of_kind(Type held, Type wanted) {
  if (wanted.is_packed_integer()) return held.kind == Type::Kind::Bits || held.is_pair();
  if (is_number(wanted)) return !held.is_float() || held.is_pair();
  return !wanted.is_float() || held.kind == Type::Kind::Bits || held == wanted;
}

bool is_literal_for(Constant constant, Type wanted) {
  if (constant.is_integer()) return !wanted.is_float() && !wanted.is_packed_integer();
  if (wanted.kind != Type::Kind::Bits) return wanted.is_float() && !wanted.is_pair();
  return wanted.bits == (constant.kind == Constant::Kind::F32 ? 32 : 64);
}

}  // namespace

bool Instruction::is_whole_operand(const Operand& operand) const {
  return std::ranges::any_of(statement_.operands,
                             [&](const Operand& each) { return &each == &operand; });
}

void Instruction::check_address(const Operand& address, ir::Space space,
                                const std::optional<Address>& variable) {
  if (variable) {
    const bool is_shared = variable->space == ir::Space::Shared;
    if (space != ir::Space::Generic && is_shared != (space == ir::Space::Shared)) {
      reject(address.position, fmt::format("'{}' is in another state space", address.name));
    }
  } else if (address.name.empty()) {
    if (space != ir::Space::Local && space != ir::Space::Param) {
      reject(address.position, "only a .local address can be a literal");
    }
  } else if (const Symbol* symbol = function.scopes.find(address.name);
             symbol != nullptr && symbol->variable->type.is_float()) {
    reject(address.position,
           fmt::format("the floating-point register '{}' cannot be an address", address.name));
  }
}

void Instruction::check_type(const Operand& operand, Type type) {
  if (!is_whole_operand(operand)) {
    // The elements of a vector are checked loosely, unless they make up a scalar.
    if (mnemonic() != "mov" || operand.kind != Operand::Kind::Name) return;
    const Symbol* part = function.scopes.find(operand.name);
    if (part != nullptr && !part->registers.empty() && part->variable->type.bits != type.bits) {
      reject(operand.position, fmt::format("'{}' does not have {} bits", operand.name, type.bits));
    }
    return;
  }
  const auto is_strict = [&] { return mnemonic() == "cvt" || is_among(mnemonic(), kStrict); };
  if (operand.is_sink()) {
    if (!is_among(mnemonic(), "setp atom") && is_strict()) {
      reject(operand.position, fmt::format("the result of '{}' needs a register", mnemonic()));
    }
    return;
  }
  if (operand.kind == Operand::Kind::Constant) {
    if (!is_literal_for(operand.constant, type) && is_strict()) {
      reject(operand.position, fmt::format("invalid literal for a .{} operand", type.name));
    }
    return;
  }
  const Symbol* symbol = function.scopes.find(operand.name);
  if (symbol == nullptr || symbol->registers.empty()) return;
  const Type held = symbol->variable->type;
  const bool is_alike = is_of_kind(held, type);
  if (is_alike && held.bits == type.bits) return;
  if (is_among(mnemonic(), kStrict) ||
      (is_among(mnemonic(), kWidening) && (!is_alike || held.bits < type.bits))) {
    reject(operand.position, fmt::format("'{}' is a .{} register, but a .{} operand is expected",
                                         operand.name, held.name, type.name));
  }
}

}  // namespace softwarp::ptx
