#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "Video Instructions". The scalar ones are computed in 64 bits, the SIMD ones in 32.

namespace softwarp::ptx {
namespace {

/// An operand without the selector and the sign that these instructions allow.
Operand bare(Operand operand) {
  operand.suffix = {};
  operand.negated = false;
  return operand;
}

[[noreturn]] void bad_selector(const Instruction& in, const Operand& operand) {
  in.reject(operand.position, fmt::format("invalid selector '.{}'", operand.suffix));
}

struct Field {
  uint32_t low = 0;
  uint32_t width = 32;
};

/// What .b0 to .b3, .h0, .h1 or nothing selects.
Field field_of(const Instruction& in, const Operand& operand) {
  if (operand.suffix.empty()) return {};
  if (!is_among(operand.suffix, "b0 b1 b2 b3 h0 h1")) bad_selector(in, operand);
  const uint32_t width = operand.suffix[0] == 'b' ? 8 : 16;
  return {static_cast<uint32_t>(operand.suffix[1] - '0') * width, width};
}

Term read_field(Instruction& in, size_t index, bool is_signed) {
  const Field field = field_of(in, in.operand(index));
  const Term word = in.read(bare(in.operand(index)), kU32);
  return resize(extract(word, field.low, field.width, is_signed), ir::Type::B64, is_signed);
}

Term merge(Term c, Term value, Field field) {
  const uint64_t mask = low_bits(field.width) << field.low;
  return (value << field.low & mask) | (c & ~mask);
}

/// The modifiers that the scalar and the SIMD forms share, and their main operation.
struct Operation {
  Operation(Instruction& in, std::string_view mnemonic)
      : name(mnemonic),
        result(name == "vset" ? kU32 : in.take_type(kWordTypes)),
        a_signed(in.take_type(kWordTypes).is_signed()),
        b_signed(in.take_type(kWordTypes).is_signed()),
        saturates(name != "vset" && in.take("sat")) {
    if (name == "vset") mode = in.take_one("eq ne lt le gt ge");
    if (name.starts_with("vsh")) mode = in.take_one("clamp wrap");
  }

  [[nodiscard]] Term exact(Term a, Term b) const {
    if (name == "vadd") return a + b;
    if (name == "vsub") return a - b;
    if (name == "vmin") return minimum(a, b, true);
    if (name == "vmax") return maximum(a, b, true);
    if (name == "vabsdiff") return maximum(a - b, b - a, true);
    if (name == "vavrg") return apply(Op::ShrS, select(is_negative(a + b), a + b, a + b + 1), 1);
    if (name == "vset") {
      return select(compare_integers(mode, a, b, true), a.builder->constant(a.type(), 1), 0);
    }
    const Term count = resize(mode == "clamp" ? minimum(b, 32, false) : b & 31, ir::Type::B32);
    // The manual keeps the result in 34 bits.
    return name == "vshl" ? extract(a << count, 0, 34, true) : apply(Op::ShrS, a, count);
  }

  [[nodiscard]] Term compute(Term a, Term b, uint32_t width) const {
    return saturates ? saturate_integer(exact(a, b), true, with_bits(result, width)) : exact(a, b);
  }

  std::string_view name;
  Type result;
  bool a_signed;
  bool b_signed;
  bool saturates;
  std::string_view mode;
};

void scalar(Instruction& in) {
  const Operation operation(in, in.mnemonic());
  const std::string_view second = in.take_any("add min max");
  const Field field = field_of(in, in.operand(0));
  const Term a = read_field(in, 1, operation.a_signed);
  Term d = operation.compute(a, read_field(in, 2, operation.b_signed), field.width);
  if (!second.empty()) {
    const Term c = resize(in.read(3, kU32), ir::Type::B64, operation.result.is_signed());
    d = second == "add" ? d + c : (second == "min" ? minimum : maximum)(d, c, true);
  }
  d = resize(d, ir::Type::B32);
  in.write(bare(in.operand(0)), kU32, field.width == 32 ? d : merge(in.read(3, kU32), d, field));
}

void multiply_add(Instruction& in) {
  const Operation operation(in, in.mnemonic());
  const bool plus_one = in.take("po");
  const std::string_view scale = in.take_any("shr7 shr15");
  const bool minus_product = in.operand(1).negated != in.operand(2).negated;
  const bool minus_c = in.operand(3).negated;
  const bool signed_factor = operation.a_signed || operation.b_signed;
  const bool is_signed = signed_factor || minus_product || minus_c;

  const Term a = read_field(in, 1, operation.a_signed);
  Term product = a * read_field(in, 2, operation.b_signed);
  // An unsigned product may not fit 63 bits, but then it saturates whatever is added.
  if (operation.saturates && !signed_factor) product = minimum(product, low_bits(62), false);
  const Term c = resize(in.read(bare(in.operand(3)), kU32), ir::Type::B64, is_signed);
  Term d = minus_product ? c - product : apply(minus_c ? Op::Sub : Op::Add, product, c);
  d = d + (plus_one ? 1 : 0);
  if (!scale.empty()) d = apply(Op::ShrS, d, scale == "shr7" ? 7 : 15);
  if (operation.saturates) d = saturate_integer(d, true, is_signed ? kS32 : kU32);
  in.write(0, kU32, resize(d, ir::Type::B32));
}

/// The digits of a selector such as .b3210, lowest first, or else `count` from `first` up.
std::vector<uint32_t> elements_of(Instruction& in, size_t index, uint32_t count, uint32_t first) {
  const Operand& operand = in.operand(index);
  std::vector<uint32_t> elements;
  if (operand.suffix.empty()) {
    for (uint32_t i = 0; i < count; ++i) elements.push_back(first + i);
    return elements;
  }
  for (const char digit : std::views::reverse(operand.suffix.substr(1))) {
    elements.push_back(digit - '0');
  }
  const bool is_mask = index == 0;
  if (operand.suffix[0] != (count == 2 ? 'h' : 'b') || elements.empty() ||
      (!is_mask && elements.size() != count) ||
      std::ranges::max(elements) >= (is_mask ? count : 2 * count)) {
    bad_selector(in, operand);
  }
  return elements;
}

void simd(Instruction& in) {
  const std::string_view mnemonic = in.mnemonic();
  const uint32_t count = mnemonic.back() - '0';
  const uint32_t width = 32 / count;
  const Operation operation(in, mnemonic.substr(0, mnemonic.size() - 1));
  const bool accumulates = !operation.saturates && in.take("add");
  const Term a = in.read(bare(in.operand(1)), kU32);
  const Term b = in.read(bare(in.operand(2)), kU32);
  const auto element = [&](uint32_t number, bool is_signed) {
    return extract(number < count ? a : b, number % count * width, width, is_signed);
  };

  const std::vector<uint32_t> from_a = elements_of(in, 1, count, 0);
  const std::vector<uint32_t> from_b = elements_of(in, 2, count, count);
  Term d = in.read(3, kU32);
  for (const uint32_t i : elements_of(in, 0, count, 0)) {
    const Term left = element(from_a[i], operation.a_signed);
    const Term value = operation.compute(left, element(from_b[i], operation.b_signed), width);
    d = accumulates ? d + value : merge(d, value, {i * width, width});
  }
  in.write(bare(in.operand(0)), kU32, d);
}

}  // namespace

Rules video_rules() {
  return {{"vadd vsub vabsdiff vmin vmax vshl vshr vset", scalar},
          {"vmad", multiply_add},
          {"vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2", simd},
          {"vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4", simd}};
}

}  // namespace softwarp::ptx
