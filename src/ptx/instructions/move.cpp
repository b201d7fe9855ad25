#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "mov", the instructions that convert addresses, and "Stack Manipulation Instructions".

namespace softwarp::ptx {
namespace {

constexpr uint32_t kStackAlignment = 16;

/// How many parts of a scalar an operand has: 1 unless it is in braces, or a vector register.
uint32_t count_parts(Instruction& in, size_t index, Type type) {
  const Operand& operand = in.operand(index);
  const size_t count =
      operand.kind == Operand::Kind::Vector ? operand.items.size() : in.components(operand);
  if (count != 1 && (!std::has_single_bit(count) || count > 4 || type.bits < count * 8 ||
                     type.kind != Type::Kind::Bits)) {
    in.reject(operand.position,
              fmt::format("{} values cannot be packed as a .{}", count, type.name));
  }
  if (count != 1 && operand.kind == Operand::Kind::Name &&
      in.function.scopes.find(operand.name)->variable->type.bits * count != type.bits) {
    in.reject(operand.position,
              fmt::format("the size of '{}' differs from that of .{}", operand.name, type.name));
  }
  return static_cast<uint32_t>(count);
}

void move(Instruction& in) {
  const size_t length = in.take_vector();
  const Type type = in.take_type("pred b16 b32 b64 b128 u16 u32 u64 s16 s32 s64 f32 f64");
  if (length != 1) return in.write_vector(0, type, in.read_vector(1, type, length));

  const uint32_t sources = count_parts(in, 1, type);
  const uint32_t targets = count_parts(in, 0, type);
  const auto part = [&](uint32_t count) {
    return count == 1 ? type : with_bits(type, type.bits / count);
  };
  Terms values = in.read_vector(1, part(sources), sources);
  if (const auto* product = in.function.half_fma.find(values[0].value);
      product != nullptr && sources == 1 && targets == 1) {
    in.note_product(*product);
  }
  uint32_t width = std::min(type.bits / sources, 64U);
  const uint32_t wanted = std::min(type.bits / targets, 64U);
  for (; width < wanted; width *= 2) values = join(values, width);
  for (; width > wanted; width /= 2) values = split(values, width / 2);
  in.write_vector(0, part(targets), values);
}

void convert_address(Instruction& in) {
  const bool from_generic = in.take("to");
  const uint64_t window =
      ir::window_of(in.take("shared::cluster") ? ir::Space::Shared : in.take_space());
  const Type type = in.take_type("u64");
  const Term a = in.read(1, type);
  in.write(0, type, from_generic ? a - window : a + window);
}

Term is_in_window(Term address, ir::Space space) {
  return equal(apply(Op::HighWord, address), ir::window_of(space) >> 32);
}

Term is_in_constant_variable(Instruction& in, Term address) {
  const KernelLowering& kernel = in.function.kernel;
  Term found = in.builder.constant(ir::Type::Pred, 0);
  for (const Variable* variable : kernel.units.variables()) {
    if (variable->space != StateSpace::Const) continue;
    const uint64_t start = kernel.address_of({.variable = variable}, in.position());
    found = found | below(address - start, variable->bytes());
  }
  return found;
}

void test_space(Instruction& in) {
  if (in.take("shared::cluster")) {
    return in.write(0, kPred, is_in_window(in.read(1, kU64), ir::Space::Shared));
  }
  const bool constant = in.take("const");
  const ir::Space space = constant ? ir::Space::Global : in.take_space();
  if (space == ir::Space::Generic) in.refuse();
  const Term a = in.read(1, kU64);
  if (space == ir::Space::Shared && in.function.kernel.cluster.volume() > 1) {
    const Term own = in.function.address_value({space, in.builder.word(0)});
    return in.write(
        0, kPred,
        is_in_window(a, space) & below(resize(a, ir::Type::B32) - own, 1U << ir::kRankShift));
  }
  if (ir::is_windowed(space)) return in.write(0, kPred, is_in_window(a, space));
  const Term in_constant = is_in_constant_variable(in, a);
  if (constant) return in.write(0, kPred, in_constant);
  // By the manual, the window of kernel parameters lies within the global one.
  const Term other = in_constant | is_in_window(a, ir::Space::Shared);
  in.write(0, kPred, ~(other | is_in_window(a, ir::Space::Local)));
}

void change_stack(Instruction& in) {
  const Type type = in.take_type("u32 u64");
  KernelLowering& kernel = in.function.kernel;
  const Term stack = in.builder.term(kernel.stack_pointer);
  if (in.mnemonic() == "stacksave") return in.write(0, type, stack);
  if (in.mnemonic() == "stackrestore") {
    return in.builder.assign(stack, resize(in.read(0, type), ir::Type::B32));
  }

  const uint64_t alignment = in.operand_count() > 2 ? in.read_constant(2) : kStackAlignment;
  if (!std::has_single_bit(alignment)) {
    in.reject(in.position(), fmt::format("alignment {} is not a power of two", alignment));
  }
  const auto align = [](Term a, uint64_t to) { return (a + (to - 1)) & -to; };
  // Clamp the size, so that a huge one overflows the stack instead of wrapping around.
  const Term size = resize(minimum(in.read(1, type), kMaxLocalBytes, false), ir::Type::B32);
  const Term start = align(stack, std::max<uint64_t>(alignment, kStackAlignment));
  in.builder.assign(stack, align(start + size, kStackAlignment));
  in.builder.load(ir::Space::Local, stack, 0, ir::Type::B32);  // Faults if the stack overflowed.
  kernel.kernel.unbounded_stack = true;
  in.write(0, type, start);
}

}  // namespace

Rules move_rules() {
  return {{"mov", move},
          {"cvta", convert_address},
          {"isspacep", test_space},
          {"alloca stacksave stackrestore", change_stack}};
}

}  // namespace softwarp::ptx
