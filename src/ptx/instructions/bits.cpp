#include <array>
#include <utility>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "Logic and Shift Instructions", and the integer instructions that work on bit fields.

namespace softwarp::ptx {
namespace {

/// A mask of the lowest `count` bits, or of all if that is past the width.
Term mask_of(Term like, Term count) {
  return ~(like.builder->constant(like.type(), ~0ULL) << count);
}

/// The lowest `count` bits, extended.
Term extend(Term a, Term count, Type type) {
  if (!type.is_signed()) return a & mask_of(a, count);
  const Term spare = a.builder->word(type.bits) - minimum(count, type.bits, false);
  return apply(Op::ShrS, a << spare, spare);
}

/// A bit count under .clamp or .wrap.
Term limit_count(Term count, std::string_view mode) {
  return mode == "clamp" ? minimum(count, 32, false) : count & 31;
}

void logic(Instruction& in) {
  const Type type = in.take_type("pred b16 b32 b64");
  const Term a = in.read_bits(in.operand(1), type);
  in.write(
      0, type,
      in.mnemonic() == "not" ? ~a : combine(in.mnemonic(), a, in.read_bits(in.operand(2), type)));
}

void c_not(Instruction& in) {
  const Type type = in.take_type("b16 b32 b64");
  const Term a = in.read(1, type);
  in.write(0, type, select(equal(a, 0), in.builder.constant(a.type(), 1), 0));
}

void logic_table(Instruction& in) {
  const std::string_view join = in.take_any("and or");
  const Type type = in.take_type("b32");
  const std::array inputs{in.read(3, type), in.read(2, type), in.read(1, type)};
  // Convert the truth table to algebraic normal form, an xor of ands. Afterwards bit m says whether
  // the and of the inputs in the set m is one of its terms.
  uint64_t monomials = in.read_constant(4);
  monomials ^= (monomials & 0x55) << 1;
  monomials ^= (monomials & 0x33) << 2;
  monomials ^= (monomials & 0x0f) << 4;
  Term d = in.builder.word(0);
  for (uint32_t m = 0; m < 8; ++m) {
    if ((monomials >> m & 1) == 0) continue;
    Term monomial = in.builder.word(~0U);
    for (uint32_t i = 0; i < 3; ++i) monomial = (m >> i & 1) != 0 ? inputs[i] & monomial : monomial;
    d = monomial ^ d;
  }
  if (join.empty()) return in.write(0, type, d);
  in.write_pair(0, type, d, combine(join, not_equal(d, 0), in.read(5, kPred)));
}

void shift_left(Instruction& in) {
  const Type type = in.take_type("b16 b32 b64");
  const Term a = in.read_bits(in.operand(1), type);
  in.write(0, type, a << in.read(2, kU32));
}

void shift_right(Instruction& in) {
  const Type type = in.take_type("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  const Term a = in.read(1, type);
  in.write(0, type, apply(type.is_signed() ? Op::ShrS : Op::ShrU, a, in.read(2, kU32)));
}

void funnel_shift(Instruction& in) {
  const bool left = in.take_one("l r") == "l";
  const std::string_view mode = in.take_one("clamp wrap");
  const Type type = in.take_type("b32");
  const Term count = limit_count(in.read(3, kU32), mode);
  const Term rest = in.builder.word(32) - count;
  const Term low = in.read(1, type) >> (left ? rest : count);
  in.write(0, type, in.read(2, type) << (left ? count : rest) | low);
}

void permute(Instruction& in) {
  // The default mode's selectors for the four values of c, lowest first.
  static constexpr auto kModes = std::to_array<std::pair<std::string_view, uint64_t>>({
      {"f4e", 0x6543'5432'4321'3210},
      {"b4e", 0x0123'7012'6701'5670},
      {"rc8", 0x3333'2222'1111'0000},
      {"ecl", 0x3333'3222'3211'3210},
      {"ecr", 0x3210'2210'1110'0000},
      {"rc16", 0x3232'1010'3232'1010},
  });
  const Type type = in.take_type("b32");
  const std::string_view mode = in.take_any("f4e b4e rc8 ecl ecr rc16");
  Term selector = in.read(3, type);
  for (const auto& [name, selectors] : kModes) {
    if (name != mode) continue;
    selector =
        resize(in.builder.constant(ir::Type::B64, selectors) >> (selector & 3) * 16, ir::Type::B32);
  }
  const Term a = in.read(1, type);
  in.write(0, type, apply(Op::PermuteBytes, a, in.read(2, type), selector));
}

/// The manual takes the low byte of a field's position and length. For 64 bits a card takes the
/// whole word, as vosen/ptx_tests records.
Term read_field_bound(Instruction& in, size_t index, Type type) {
  const Term bound = in.read(index, kU32);
  return type.bits == 64 ? bound : bound & 0xff;
}

void extract_field(Instruction& in) {
  const Type type = in.take_type("u32 u64 s32 s64");
  const Term a = in.read(1, type);
  const Term shifted =
      apply(type.is_signed() ? Op::ShrS : Op::ShrU, a, read_field_bound(in, 2, type));
  in.write(0, type, extend(shifted, read_field_bound(in, 3, type), type));
}

void insert_field(Instruction& in) {
  const Type type = in.take_type("b32 b64");
  const Term field = in.read(1, type);
  const Term b = in.read(2, type);
  const Term position = read_field_bound(in, 3, type);
  const Term mask = mask_of(b, read_field_bound(in, 4, type)) << position;
  in.write(0, type, ((field << position ^ b) & mask) ^ b);
}

void find_leading_bit(Instruction& in) {
  const bool as_shift = in.take("shiftamt");
  const Type type = in.take_type("u32 u64 s32 s64");
  Term a = in.read(1, type);
  if (type.is_signed()) a = a ^ apply(Op::ShrS, a, type.bits - 1);
  const Term zeros = apply(Op::LeadingZeros, a);
  in.write(0, kU32,
           as_shift ? select(equal(a, 0), ~0U, zeros) : in.builder.word(type.bits - 1) - zeros);
}

template <Op Function>
void whole_word(Instruction& in) {
  const Type type = in.take_type("b32 b64");
  in.write(0, Function == Op::ReverseBits ? type : kU32, apply(Function, in.read(1, type)));
}

void find_nth_set(Instruction& in) {
  const Type type = in.take_type("b32");
  in.write(
      0, type,
      in.builder.apply(Op::FindNthSet, {in.read(1, type), in.read(2, kU32), in.read(3, kS32)}));
}

void sign_or_zero_extend(Instruction& in) {
  const std::string_view mode = in.take_one("clamp wrap");
  const Type type = in.take_type(kWordTypes);
  const Term a = in.read(1, type);
  in.write(0, type, extend(a, limit_count(in.read(2, kU32), mode), type));
}

void bit_mask(Instruction& in) {
  const std::string_view mode = in.take_one("clamp wrap");
  const Type type = in.take_type("b32");
  const Term position = limit_count(in.read(1, kU32), mode);
  in.write(0, type, mask_of(position, limit_count(in.read(2, kU32), mode)) << position);
}

}  // namespace

Rules bit_rules() {
  return {{"and or xor not", logic},
          {"cnot", c_not},
          {"lop3", logic_table},
          {"shl", shift_left},
          {"shr", shift_right},
          {"shf", funnel_shift},
          {"prmt", permute},
          {"bfe", extract_field},
          {"bfi", insert_field},
          {"bfind", find_leading_bit},
          {"brev", whole_word<Op::ReverseBits>},
          {"clz", whole_word<Op::LeadingZeros>},
          {"popc", whole_word<Op::PopulationCount>},
          {"fns", find_nth_set},
          {"szext", sign_or_zero_extend},
          {"bmsk", bit_mask}};
}

}  // namespace softwarp::ptx
