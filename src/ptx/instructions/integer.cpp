#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic".

namespace softwarp::ptx {
namespace {

/// .sat on a 32-bit type clamps what 64 bits hold exactly.
Term saturated_sum(Instruction& in, Type type, Op op, Term a, Term b) {
  if (type.bits != 32) in.refuse();
  const auto widen = [&](Term word) { return resize(word, ir::Type::B64, type.is_signed()); };
  return resize(saturate_integer(apply(op, widen(a), widen(b)), true, type), ir::Type::B32);
}

/// a + b or a - b, with the carry taken from and left in CC.CF as asked.
///
/// The manual calls the flag of a subtraction a borrow, but a card computes a + ~b + 1, so the flag
/// is set when there is none. nvcc's 128-bit division depends on that: it follows subc with addc.
Term with_carry(Instruction& in, Op op, Term a, Term b, bool carry_in, bool carry_out) {
  if (!carry_in && !carry_out) return apply(op, a, b);
  const Term flag = in.function.carry_flag();
  const Term partial = a + (op == Op::Sub ? ~b : b);
  const Term result =
      carry_in ? partial + resize(flag, a.type()) : partial + (op == Op::Sub ? 1 : 0);
  if (carry_out) in.builder.assign(flag, select(below(partial, a) | below(result, partial), 1, 0));
  return result;
}

bool is_packed(const Instruction& in) { return in.last_type().value_or(kU32).is_packed_integer(); }

/// add, sub, neg, min or max of each half or each byte of a word. The elements are extended to 32
/// bits, where every result is exact and can be compared as signed.
void on_packed(Instruction& in) {
  const std::string_view name = in.mnemonic();
  if (!is_among(name, "add sub neg min max")) in.refuse();
  const Type type = in.take_type("u16x2 s16x2 u8x4 s8x4");
  const Type element = with_bits(type.name.starts_with('s') ? kS32 : kU32, type.is_pair() ? 16 : 8);
  const bool saturates = is_among(name, "add sub") && in.take("sat");
  const bool rectifies = is_among(name, "min max") && element.is_signed() && in.take("relu");
  const Term a = name == "neg" ? in.builder.word(0) : in.read(1, type);
  const Term b = in.read(name == "neg" ? 1 : 2, type);
  const Op op = name == "add"   ? Op::Add
                : name == "min" ? Op::MinS
                : name == "max" ? Op::MaxS
                                : Op::Sub;
  Term result = in.builder.word(0);
  for (uint32_t at = 0; at < 32; at += element.bits) {
    Term d = apply(op, extract(a, at, element.bits, element.is_signed()),
                   extract(b, at, element.bits, element.is_signed()));
    if (saturates) d = saturate_integer(d, true, element);
    if (rectifies) d = maximum(d, 0, true);
    result = result | (d & low_bits(element.bits)) << at;
  }
  in.write(0, type, result);
}

void add_or_subtract(Instruction& in) {
  if (is_packed(in)) return on_packed(in);
  const Op op = in.mnemonic().starts_with("add") ? Op::Add : Op::Sub;
  const bool carry_in = in.mnemonic().ends_with('c');
  const bool carry_out = in.take("cc");
  const bool carries = carry_in || carry_out;
  const bool saturates = !carries && in.take("sat");
  const Type type = in.take_type(carries ? "u32 s32 u64 s64" : kIntegerTypes);
  const Term a = in.read_bits(in.operand(1), type);
  const Term b = in.read_bits(in.operand(2), type);
  in.write(0, type,
           saturates ? saturated_sum(in, type, op, a, b)
                     : with_carry(in, op, a, b, carry_in, carry_out));
}

Term wide_product(Term a, Term b, bool is_signed) {
  return apply(is_signed ? Op::MulWideS : Op::MulWideU, a, b);
}

/// The "lo", "hi" or "wide" part of a product of operands that were read extended.
Term product(std::string_view part, Term a, Term b, Type type) {
  if (part == "lo") return a * b;
  if (type.bits == 16) return part == "hi" ? a * b >> 16 : a * b;
  if (part == "wide") return wide_product(a, b, type.is_signed());
  return apply(type.is_signed() ? Op::MulHighS : Op::MulHighU, a, b);
}

Term product_24(std::string_view part, Term a, Term b, Type type) {
  const bool is_signed = type.is_signed();
  const Term all =
      wide_product(extract(a, 0, 24, is_signed), extract(b, 0, 24, is_signed), is_signed);
  return resize(part == "hi" ? all >> 16 : all, ir::Type::B32);
}

void multiply(Instruction& in) {
  const bool is_24 = in.mnemonic().ends_with("24");
  const bool adds = in.mnemonic().starts_with("mad");
  const bool carry_in = in.mnemonic() == "madc";
  const bool carry_out = adds && !is_24 && in.take("cc");
  const bool carries = carry_in || carry_out;
  const std::string_view part = in.take_one(is_24 || carries ? "lo hi" : "lo hi wide");
  const bool saturates = adds && part == "hi" && !carries && in.take("sat");
  const Type type = in.take_type(is_24 ? kWordTypes : kIntegerTypes);
  if ((part == "wide" && type.bits == 64) || (carries && type.bits == 16)) in.refuse();
  const Type result = part == "wide" ? with_bits(type, type.bits * 2) : type;

  const Term a = in.read(1, type);
  const Term b = in.read(2, type);
  if (adds && part == "lo" && !is_24 && !carries) {
    return in.write(0, type, apply(Op::Mad, a, b, in.read(3, type)));
  }
  const Term p = is_24 ? product_24(part, a, b, type) : product(part, a, b, type);
  if (!adds) return in.write(0, result, p);
  const Term c = in.read(3, result);
  in.write(0, result,
           saturates ? saturated_sum(in, type, Op::Add, p, c)
                     : with_carry(in, Op::Add, p, c, carry_in, carry_out));
}

void sum_of_absolute_difference(Instruction& in) {
  const Type type = in.take_type(kIntegerTypes);
  const Term a = in.read(1, type);
  const Term b = in.read(2, type);
  const Term high = maximum(a, b, type.is_signed());
  in.write(0, type, high - minimum(a, b, type.is_signed()) + in.read(3, type));
}

void divide(Instruction& in) {
  const Type type = in.take_type(kIntegerTypes);
  const Term a = in.read(1, type);
  const Term b = in.read(2, type);
  const Term quotient = apply(type.is_signed() ? Op::DivS : Op::DivU, a, b);
  if (in.mnemonic() == "div") return in.write(0, type, quotient);
  // The manual leaves a remainder by zero open. PyTorch's tests assert all ones on NVIDIA's cards.
  in.write(0, type, select(not_equal(b, 0), a - quotient * b, -1));
}

void negate(Instruction& in) {
  if (is_packed(in)) return on_packed(in);
  const Type type = in.take_type("s16 s32 s64");
  const Term a = in.read(1, type);
  in.write(0, type, in.mnemonic() == "neg" ? -a : maximum(a, -a, true));
}

void min_or_max(Instruction& in) {
  if (is_packed(in)) return on_packed(in);
  const Type type = in.take_type(kIntegerTypes);
  const bool rectifies = type == kS32 && in.take("relu");
  const Term a = in.read(1, type);
  const Term d =
      (in.mnemonic() == "min" ? minimum : maximum)(a, in.read(2, type), type.is_signed());
  in.write(0, type, rectifies ? maximum(d, 0, true) : d);
}

void dot_product(Instruction& in) {
  const uint32_t count = in.mnemonic() == "dp4a" ? 4 : 2;
  const uint32_t first_byte = count == 2 && in.take_one("lo hi") == "hi" ? 2 : 0;
  const bool a_signed = in.take_type(kWordTypes).is_signed();
  const bool b_signed = in.take_type(kWordTypes).is_signed();
  const Term a = in.read(1, kU32);
  const Term b = in.read(2, kU32);
  Term sum = in.read(3, kU32);
  if (count == 4) {
    const Op op = a_signed != b_signed ? Op::DotBytesUS : a_signed ? Op::DotBytesS : Op::DotBytesU;
    return in.write(0, kU32, a_signed ? apply(op, b, a, sum) : apply(op, a, b, sum));
  }
  for (uint32_t i = 0; i < count; ++i) {
    const Term left = extract(a, i * 16, 16, a_signed);
    sum = apply(Op::Mad, left, extract(b, (first_byte + i) * 8, 8, b_signed), sum);
  }
  in.write(0, kU32, sum);
}

}  // namespace

Rules integer_rules() {
  return {{"add addc sub subc", add_or_subtract},
          {"mul mad madc mul24 mad24", multiply},
          {"sad", sum_of_absolute_difference},
          {"div rem", divide},
          {"neg abs", negate},
          {"min max", min_or_max},
          {"dp4a dp2a", dot_product}};
}

}  // namespace softwarp::ptx
