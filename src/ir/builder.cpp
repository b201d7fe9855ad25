#include "ir/builder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

/// The result, if it is known without running the operation.
std::optional<Value> fold(Op op, const LaneOpInfo& info, const std::vector<Value>& operands) {
  // The calling thread's floating-point mode is the program's business, so floats never fold.
  if (info.uses_floats) return std::nullopt;
  if (std::ranges::none_of(operands, &Value::is_register)) {
    std::array<uint64_t, 3> bits{};
    std::ranges::transform(operands, bits.begin(), &Value::bits);
    return Value::constant(info.result, info.evaluate(bits[0], bits[1], bits[2]));
  }

  const Value last = operands.back();
  if (last.is_register) return std::nullopt;
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Or:
    case Op::Xor:
    case Op::Shl:
    case Op::ShrU:
    case Op::ShrS:
      if (last.bits == 0) return operands[0];
      break;
    case Op::And:
      if (last.bits == 0) return last;
      if (last == Value::constant(last.type, ~0ULL)) return operands[0];
      break;
    case Op::Select: return operands[last.bits != 0 ? 0 : 1];
    default: break;
  }
  return std::nullopt;
}

Value as_type(Argument argument, Type type) {
  return argument.typed ? argument.value : Value::constant(type, argument.value.bits);
}

uint8_t size_of(Type type) { return type == Type::B64 ? 8 : 4; }

}  // namespace

Builder::Builder(Function& function, Registers& registers)
    : function_(&function), registers_(&registers) {
  if (function.blocks.empty()) add_block();
}

BlockId Builder::add_block() {
  function_->blocks.emplace_back();
  return static_cast<BlockId>(function_->blocks.size() - 1);
}

Term Builder::apply(Op op, std::initializer_list<Argument> arguments, FloatMode mode) {
  const LaneOpInfo info = lane_op_info(op, arguments.begin()->value.type);
  std::vector<Value> operands;
  operands.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    operands.push_back(as_type(argument, info.operands.at(operands.size())));
  }
  if (const auto folded = fold(op, info, operands)) return term(*folded);
  return emit({.op = op,
               .operands = std::move(operands),
               .rounding = mode.rounding,
               .flush = mode.flush,
               .fusible = mode.fusible},
              info.result);
}

void Builder::assign(Term target, Argument source) {
  emit({.op = target.type() == Type::Pred ? Op::PredMove : Op::Move,
        .operands = {as_type(source, target.type())},
        .results = {target.value}});
}

void Builder::emit(Instruction instruction) {
  instruction.line = line_;
  instruction.source_location = origin_;
  function_->blocks[block_].instructions.push_back(std::move(instruction));
}

Term Builder::emit(Instruction instruction, Type result) {
  const Term target = add_register(result);
  instruction.results = {target.value};
  emit(std::move(instruction));
  return target;
}

Term Builder::special(SpecialRegister which) {
  return emit({.op = Op::Special, .immediate = static_cast<int64_t>(which)}, type_of(which));
}

Term Builder::load(Space space, Term address, int64_t offset, Type type) {
  return emit({.op = Op::Load,
               .operands = {address.value},
               .immediate = offset,
               .space = space,
               .element_bytes = size_of(type)},
              type);
}

void Builder::store(Space space, Term address, int64_t offset, Term value) {
  emit({.op = Op::Store,
        .operands = {address.value, value.value},
        .immediate = offset,
        .space = space,
        .element_bytes = size_of(value.type())});
}

void Builder::terminate(Instruction terminator, std::vector<BlockId> successors,
                        std::vector<uint64_t> cases) {
  emit(std::move(terminator));
  function_->blocks[block_].successors = std::move(successors);
  function_->blocks[block_].cases = std::move(cases);
}

Term resize(Term a, Type type, bool is_signed) {
  if (a.type() == type) return a;
  if (type == Type::B32) return apply(Op::LowWord, a);
  return apply(is_signed ? Op::SignExtend : Op::ZeroExtend, a);
}

Term extract(Term a, uint32_t low, uint32_t width, bool is_signed) {
  const uint32_t bits = size_of(a.type()) * 8;
  if (is_signed) return apply(Op::ShrS, a << (bits - low - width), bits - width);
  return low + width == bits ? a >> low : a >> low & ((1ULL << width) - 1);
}

Term clamp(Term a, int64_t low, int64_t high) {
  return apply(Op::MinS, apply(Op::MaxS, a, low), high);
}

}  // namespace softwarp::ir
