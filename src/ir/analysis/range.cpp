#include "ir/analysis/range.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

using Wide = __int128_t;

uint32_t trailing_zeros(const Range& a) {
  return std::min<uint32_t>(a.known_bits, std::countr_zero(a.residue));
}

Range negated(const Range& a) {
  return Range::between(a.type, -Wide{a.high}, -Wide{a.low})
      .with_low_bits(a.known_bits, -a.residue);
}

Range product(const Range& a, const Range& b) {
  const auto [low, high] = std::minmax(
      {Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
  return Range::between(a.type, low, high)
      .with_low_bits(std::min(a.known_bits + trailing_zeros(b), b.known_bits + trailing_zeros(a)),
                     a.residue * b.residue);
}

Range extended(const Range& a, bool is_signed) {
  const bool keeps_value = is_signed || a.low >= 0;
  return Range::between(Type::B64, keeps_value ? a.low : 0, keeps_value ? a.high : UINT32_MAX)
      .with_low_bits(a.known_bits, a.residue);
}

Range bitwise(Op op, Range a, Range b) {
  if (a.constant()) std::swap(a, b);
  const uint64_t low_bits = lane_op_info(op, a.type).evaluate(a.residue, b.residue, 0);
  const uint32_t known = std::min(a.known_bits, b.known_bits);
  if (op != Op::And) {
    const uint64_t ones = low_mask(std::bit_width(static_cast<uint64_t>(a.high | b.high)));
    return (a.low >= 0 && b.low >= 0 ? Range::between(a.type, 0, ones) : Range::any(a.type))
        .with_low_bits(known, low_bits);
  }
  if (b.constant() && b.residue <= low_mask(known)) return Range::exactly(a.type, low_bits);
  const int64_t most = std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high);
  return (a.low >= 0 || b.low >= 0 ? Range::between(a.type, 0, most) : Range::any(a.type))
      .with_low_bits(std::max({known, trailing_zeros(a), trailing_zeros(b)}), low_bits);
}

Range shifted(Op op, const Range& a, const Range& amount) {
  const uint64_t count = amount.constant().value_or(64);
  const bool is_monotonic = op == Op::ShrS || a.low >= 0;
  if (count >= bits_of(a.type)) {
    if (op == Op::Shl) return Range::any(a.type).with_low_bits(trailing_zeros(a), 0);
    return a.low >= 0 ? Range::between(a.type, 0, a.high) : Range::any(a.type);
  }
  if (op == Op::Shl) return product(a, Range::exactly(a.type, 1ULL << count));
  return (is_monotonic ? Range::between(a.type, a.low >> count, a.high >> count)
                       : Range::between(a.type, 0, low_mask(bits_of(a.type)) >> count))
      .with_low_bits(a.known_bits - std::min<uint32_t>(a.known_bits, count), a.residue >> count);
}

Range extreme(Op op, const Range& a, const Range& b) {
  Range result = join(a, b);
  if (op == Op::MinS || op == Op::MaxS || result.low >= 0) {
    if (op == Op::MinS || op == Op::MinU) {
      result.high = std::min(a.high, b.high);
    } else {
      result.low = std::max(a.low, b.low);
    }
  } else if (op == Op::MinU && (a.low >= 0 || b.low >= 0)) {
    result.low = 0;
    result.high = a.low >= 0 ? a.high : b.high;
  }
  return result;
}

Range compared(Op op, const Range& a, const Range& b) {
  const auto decided = [](bool holds, bool fails) {
    return holds || fails ? Range::exactly(Type::Pred, holds ? 1 : 0) : Range::any(Type::Pred);
  };
  const bool apart = a.high < b.low || b.high < a.low;
  if (op == Op::Equal) return decided(false, apart);
  if (op == Op::NotEqual) return decided(apart, false);
  if ((op == Op::LessU || op == Op::LessEqualU) && (a.low < 0 || b.low < 0))
    return Range::any(Type::Pred);
  if (op == Op::LessU || op == Op::LessS) return decided(a.high < b.low, a.low >= b.high);
  return decided(a.high <= b.low, a.low > b.high);
}

}  // namespace

Range Range::any(Type type) {
  if (type == Type::Pred) return {type, 0, 1};
  return type == Type::B64 ? Range{type, INT64_MIN, INT64_MAX} : Range{type};
}

Range Range::exactly(Type type, uint64_t bits) {
  const int64_t number = as_number(type, bits);
  return {type, number, number, bits_of(type), bits & low_mask(bits_of(type))};
}

Range Range::between(Type type, Wide low, Wide high) {
  const Range all = any(type);
  if (low < all.low || high > all.high) return all;
  return {type, static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

Range Range::with_low_bits(uint32_t count, uint64_t bits) const {
  if (count >= bits_of(type)) return exactly(type, bits);
  if (low == high) return exactly(type, low);
  return {type, low, high, count, bits & low_mask(count)};
}

std::optional<uint64_t> Range::constant() const {
  return known_bits == bits_of(type) ? std::optional(residue) : std::nullopt;
}

bool Range::includes(uint64_t bits) const {
  const int64_t number = as_number(type, bits);
  return number >= low && number <= high && (bits & low_mask(known_bits)) == residue;
}

Range join(const Range& a, const Range& b) {
  const uint32_t agreed = std::countr_zero(a.residue ^ b.residue);
  return Range::between(a.type, std::min(a.low, b.low), std::max(a.high, b.high))
      .with_low_bits(std::min({a.known_bits, b.known_bits, agreed}), a.residue);
}

Range sum(const Range& a, const Range& b) {
  return Range::between(a.type, Wide{a.low} + b.low, Wide{a.high} + b.high)
      .with_low_bits(std::min(a.known_bits, b.known_bits), a.residue + b.residue);
}

Range apply_to_ranges(Op op, std::span<const Range> x) {
  using enum Op;
  const LaneOpInfo info = lane_op_info(op, x[0].type);
  // The thread that asks may have any floating-point mode, so floats never fold.
  if (info.uses_floats) return Range::any(info.result);
  if (std::ranges::all_of(x, [](const Range& a) { return a.constant().has_value(); })) {
    std::array<uint64_t, 3> bits{};
    std::ranges::transform(x, bits.begin(), &Range::residue);
    return Range::exactly(info.result, info.evaluate(bits[0], bits[1], bits[2]));
  }
  if (is_comparison(op)) return compared(op, x[0], x[1]);
  switch (op) {
    case Move:
    case PredMove: return x[0];
    case Select: return join(x[0], x[1]);
    case Add: return sum(x[0], x[1]);
    case Sub: return sum(x[0], negated(x[1]));
    case Mul: return product(x[0], x[1]);
    case Mad: return sum(product(x[0], x[1]), x[2]);
    case MulWideU:
    case MulWideS: return product(extended(x[0], op == MulWideS), extended(x[1], op == MulWideS));
    case ZeroExtend:
    case SignExtend: return extended(x[0], op == SignExtend);
    case LowWord:
      return Range::between(Type::B32, x[0].low, x[0].high)
          .with_low_bits(x[0].known_bits, x[0].residue);
    case And:
    case Or:
    case Xor: return bitwise(op, x[0], x[1]);
    case Shl:
    case ShrU:
    case ShrS: return shifted(op, x[0], x[1]);
    case MinU:
    case MaxU:
    case MinS:
    case MaxS: return extreme(op, x[0], x[1]);
    case DivU:
    case DivS:
      if (x[0].low < 0 || x[1].low <= 0) break;
      return Range::between(info.result, x[0].low / x[1].high, x[0].high / x[1].low);
    case PredAnd:
    case PredOr: {
      const Range decisive = Range::exactly(Type::Pred, op == PredOr ? 1 : 0);
      if (x[0] == decisive || x[1] == decisive) return decisive;
      break;
    }
    case PopulationCount:
    case LeadingZeros: return Range::between(Type::B32, 0, bits_of(x[0].type));
    default: break;
  }
  return Range::any(info.result);
}

}  // namespace softwarp::ir
