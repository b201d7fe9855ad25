#include <fmt/core.h>

#include <utility>

#include "ptx/instructions/access.h"
#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "atom" and "red". On the host every one is sequentially consistent.

namespace softwarp::ptx {
namespace {

Update take_addition(Instruction& in) {
  const Type type = in.take_type("u32 s32 u64 s64 f32 f64 f16 f16x2 bf16 bf16x2");
  if (!type.is_half()) return {type.is_float() ? Op::FloatAdd : Op::Add, type};
  in.take_one("noftz");
  return {type.kind == Type::Kind::BFloat ? Op::AddBf16x2 : Op::AddF16x2, type};
}

/// min or max of each half. The IR has no such update, so this is a loop of compare-and-swap.
Term update_min_or_max(const Address& address, Op op, Type type, Term value, Semantics semantics) {
  ir::Builder& builder = *value.builder;
  const Terms offered = widen_elements(value, type);
  // Any first guess will do: a wrong one fetches the right one.
  const Term expected = builder.add_register(ir::Type::B32);
  builder.assign(expected, 0);
  const ir::BlockId attempt = builder.add_block();
  const ir::BlockId done = builder.add_block();
  builder.jump(attempt);
  builder.move_to(attempt);
  Terms halves = widen_elements(expected, type);
  for (size_t i = 0; i < halves.size(); ++i) {
    halves[i] = narrow_to_half(apply(op, halves[i], offered[i]), type);
  }
  ir::Instruction swap = access_at(Op::Atomic, address, type.bytes(), semantics);
  swap.combine = Op::CompareAndSwap;
  swap.operands.push_back(expected.value);
  swap.operands.push_back((type.is_pair() ? join(halves, 16) : halves)[0].value);
  const Term old = builder.emit(std::move(swap), ir::Type::B32);
  const Term swapped = equal(old, expected);
  builder.assign(expected, old);
  builder.terminate({.op = Op::Branch, .operands = {swapped.value}}, {done, attempt});
  builder.move_to(done);
  return old;
}

/// exch and cas of 128 bits, which are two registers.
Terms update_b128(Instruction& in, const Address& address, Update update, Semantics semantics) {
  ir::Instruction access = access_at(Op::Atomic, address, sizeof(uint64_t), semantics);
  access.combine = update.op;
  for (size_t index = 2; index <= (update.op == Op::CompareAndSwap ? 3 : 2); ++index) {
    for (const Term half : in.read_vector(index, update.type, 1)) {
      access.operands.push_back(half.value);
    }
  }
  const Terms old{in.builder.add_register(ir::Type::B64), in.builder.add_register(ir::Type::B64)};
  access.results = {old[0].value, old[1].value};
  in.builder.emit(std::move(access));
  return old;
}

void require_alignment(Instruction& in, const Address& address, uint32_t bytes) {
  const Term aligned = equal(resize(address.sum(), ir::Type::B32) & (bytes - 1), 0);
  const int64_t reason = in.function.kernel.add_trap_reason(
      fmt::format("atomic update of a vector of {} bytes is misaligned", bytes));
  in.builder.emit({.op = Op::RequireAligned, .operands = {aligned.value}, .immediate = reason});
}

void atomic(Instruction& in) {
  const Semantics semantics = Semantics::take(in, ir::MemoryOrder::Legacy);
  const bool returns = in.mnemonic() == "atom";
  const bool uses_mbarrier = !returns && in.take("async") && in.take(kCompletesBytes);
  const SpaceOrCluster space(in);
  const size_t length = in.take_vector();
  const auto [op, type] = Update::take(in);
  const bool keeps_subnormals = in.take("noftz");
  take_cache_hints(in);

  const size_t first = returns ? 1 : 0;
  Address address = space.read(in, first);
  const auto write_result = [&, type = type](const Terms& old) {
    if (returns && !in.operand(0).is_sink()) in.write_vector(0, type, old);
  };
  if (type.bits == 128) return write_result(update_b128(in, address, {op, type}, semantics));
  // A vector is not atomic as a whole, but is aligned as one.
  if (length != 1) require_alignment(in, address, length * type.bytes());
  Terms values =
      length == 1 ? Terms{in.read(first + 1, type)} : in.read_vector(first + 1, type, length);
  for (Term& value : values) {
    if (op == Op::FloatMin || op == Op::FloatMax) {
      value = update_min_or_max(address, op, type, value, semantics);
    } else {
      ir::Instruction access = access_at(Op::Atomic, address, type.bytes(), semantics);
      access.combine = op;
      access.flush = type == kF32 && !keeps_subnormals;
      access.operands.push_back(value.value);
      if (op == Op::CompareAndSwap) access.operands.push_back(in.read(first + 2, type).value);
      value = in.builder.emit(std::move(access), register_type(type));
    }
    address.offset += type.bytes();
  }
  write_result(values);
  if (uses_mbarrier) complete_bytes(space.read(in, 2), in.builder.word(type.bytes()));
}

}  // namespace

Update Update::take(Instruction& in) {
  if (in.take("add")) return take_addition(in);
  if (in.take("and")) return {Op::And, in.take_type("b32 b64")};
  if (in.take("or")) return {Op::Or, in.take_type("b32 b64")};
  if (in.take("xor")) return {Op::Xor, in.take_type("b32 b64")};
  if (in.take("exch")) return {Op::Exchange, in.take_type("b32 b64 b128")};
  if (in.take("cas")) return {Op::CompareAndSwap, in.take_type("b16 b32 b64 b128")};
  if (in.take("inc")) return {Op::WrappingIncrement, in.take_type("u32")};
  if (in.take("dec")) return {Op::WrappingDecrement, in.take_type("u32")};
  const bool lowers = in.take_one("min max") == "min";
  const Type type = in.take_type("u32 s32 u64 s64 f16 f16x2 bf16 bf16x2");
  if (type.is_half()) return {lowers ? Op::FloatMin : Op::FloatMax, type};
  if (lowers) return {type.is_signed() ? Op::MinS : Op::MinU, type};
  return {type.is_signed() ? Op::MaxS : Op::MaxU, type};
}

Rules atomic_rules() { return {{"atom red", atomic}}; }

}  // namespace softwarp::ptx
