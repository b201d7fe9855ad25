#include "ptx/instructions/operations.h"

#include <fmt/core.h>

#include <bit>
#include <cstdlib>
#include <utility>

#include "ptx/lower/instruction.h"

namespace softwarp::ptx {

Type with_bits(Type type, uint32_t bits) {
  const auto found = find_type(fmt::format("{}{}", type.name[0], bits));
  if (!found) std::abort();
  return *found;
}

Terms join(const Terms& parts, uint32_t width) {
  Terms joined;
  for (size_t i = 0; i < parts.size(); i += 2) {
    joined.push_back(width == 32 ? apply(Op::JoinWords, parts[i], parts[i + 1])
                                 : parts[i + 1] << width | (parts[i] & low_bits(width)));
  }
  return joined;
}

Terms split(const Terms& values, uint32_t width) {
  Terms parts;
  for (const Term value : values) {
    parts.push_back(resize(value, ir::Type::B32));
    parts.push_back(width == 32 ? apply(Op::HighWord, value) : value >> width);
  }
  return parts;
}

Term minimum(Term a, ir::Argument b, bool is_signed) {
  return apply(is_signed ? Op::MinS : Op::MinU, a, b);
}

Term maximum(Term a, ir::Argument b, bool is_signed) {
  return apply(is_signed ? Op::MaxS : Op::MaxU, a, b);
}

Term saturate_integer(Term a, bool is_signed, Type to) {
  const uint32_t width = a.type() == ir::Type::B64 ? 64 : 32;
  const uint64_t highest = low_bits(to.bits - (to.is_signed() ? 1 : 0));
  if (highest < low_bits(width - (is_signed ? 1 : 0))) a = minimum(a, highest, is_signed);
  if (!is_signed || (to.is_signed() && to.bits >= width)) return a;
  return maximum(a, to.is_signed() ? ~highest : 0, true);
}

Term compare_integers(std::string_view relation, Term a, Term b, bool is_signed) {
  if (relation == "eq") return equal(a, b);
  if (relation == "ne") return not_equal(a, b);
  if (is_among(relation, "gt ge hi hs")) std::swap(a, b);
  is_signed = is_signed && is_among(relation, "lt le gt ge");
  if (is_among(relation, "lt gt lo hi")) return apply(is_signed ? Op::LessS : Op::LessU, a, b);
  return apply(is_signed ? Op::LessEqualS : Op::LessEqualU, a, b);
}

Term combine(std::string_view logic, Term a, Term b) {
  if (logic == "and") return a & b;
  return logic == "or" ? a | b : a ^ b;
}

Term float_constant(Term like, double value) {
  if (like.type() == ir::Type::B32) {
    return like.builder->word(std::bit_cast<uint32_t>(static_cast<float>(value)));
  }
  return like.builder->constant(ir::Type::B64, std::bit_cast<uint64_t>(value));
}

uint64_t sign_bits(Type type) { return type.is_pair() ? 0x8000'8000 : 1ULL << (type.bits - 1); }

Term is_nan(Term a) { return apply(Op::Unordered, a, a); }

Term rectify(Term a) { return select(apply(Op::FloatLessEqual, a, 0), float_constant(a, 0), a); }

Term flush_bits(Term bits, Type type) {
  if (!type.is_half()) return apply(Op::Flush, bits);
  const uint32_t exponent = type.kind == Type::Kind::BFloat ? 0x7f80 : 0x7c00;
  for (uint32_t shift = 0; shift < type.bits; shift += 16) {
    bits = select(equal(bits & exponent << shift, 0), bits & ~(0x7fffU << shift), bits);
  }
  return bits;
}

std::vector<Term> widen_elements(Term bits, Type type) {
  if (!type.is_half()) return {bits};
  const bool is_bf16 = type.kind == Type::Kind::BFloat;
  std::vector elements{is_bf16 ? bits << 16 : apply(Op::F16ToF32, bits)};
  if (type.is_pair()) {
    elements.push_back(is_bf16 ? bits & 0xffff'0000 : apply(Op::F16ToF32, bits >> 16));
  }
  return elements;
}

Term widen_ue8m0(Term code) {
  constexpr uint32_t kLeast = 0x400000;  // 2^-127 is subnormal.
  code = code & 0xff;
  return select(equal(code, 0xff), low_bits(31), maximum(code << 23, kLeast, false));
}

Term narrow_to_half(Term value, Type type, ir::Rounding rounding) {
  const bool is_bf16 = type.kind == Type::Kind::BFloat;
  if (value.type() == ir::Type::B32) {
    if (rounding == ir::Rounding::NearestEven) {
      return apply(is_bf16 ? Op::F32ToBf16 : Op::F32ToF16, value);
    }
    value = apply(Op::F32ToF64, value);
  }
  return apply(is_bf16 ? Op::F64ToBf16 : Op::F64ToF16, value, static_cast<uint32_t>(rounding));
}

}  // namespace softwarp::ptx
