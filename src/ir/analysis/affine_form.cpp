#include "ir/analysis/affine_form.h"

#include <algorithm>
#include <bit>

#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

using Lanes = std::array<uint32_t, kWarpSize>;

uint32_t low_mask(uint32_t bits) { return bits >= 32 ? ~0U : (1U << bits) - 1; }
uint32_t trailing_zeros(uint32_t bits) { return std::countr_zero(bits); }

void set_low_bits(AffineForm& form, uint32_t known, uint32_t residue) {
  form.known_bits = std::min(known, 32U);
  form.residue = residue & low_mask(known);
}

/// If the bounds do not fit 32 signed bits, the value may wrap around, so its range is unknown.
void set_range(AffineForm& form, int64_t low, int64_t high) {
  const AffineForm any;
  const bool fits = low >= any.low && high <= any.high;
  form.low = fits ? low : any.low;
  form.high = fits ? high : any.high;
}

template <class Function>
Lanes for_lanes(Function function) {
  Lanes lanes{};
  for (uint32_t l = 0; l < kWarpSize; ++l) lanes[l] = static_cast<uint32_t>(function(l));
  return lanes;
}

/// For an operation that is not linear in a base: all that survives is uniformity.
AffineForm nonlinear(std::span<const AffineForm> operands, uint32_t row_lanes, bool keeps_rows) {
  if (std::ranges::all_of(operands, &AffineForm::is_uniform)) return {};
  const auto in_rows = [&](const AffineForm& form) { return form.is_uniform_in_rows(row_lanes); };
  if (keeps_rows && std::ranges::all_of(operands, in_rows)) return {.per_row = true};
  return AffineForm::varying();
}

AffineForm sum(AffineForm a, AffineForm b, bool subtracts, uint32_t row_lanes) {
  AffineForm result = AffineForm::varying();
  if (!a.varies && !b.varies) {
    if (a.per_row || b.per_row) {
      a = by_rows(a, row_lanes);
      b = by_rows(b, row_lanes);
    }
    const uint32_t sign = subtracts ? ~0U : 1;
    result = {.per_row = a.per_row,
              .offsets = for_lanes([&](uint32_t l) { return a.offsets[l] + sign * b.offsets[l]; })};
    set_low_bits(result, std::min(a.known_bits, b.known_bits), a.residue + sign * b.residue);
  }
  set_range(result, subtracts ? a.low - b.high : a.low + b.low,
            subtracts ? a.high - b.low : a.high + b.high);
  return result;
}

AffineForm product(AffineForm a, AffineForm b, uint32_t row_lanes) {
  if (a.constant()) std::swap(a, b);
  AffineForm result = nonlinear(std::array{a, b}, row_lanes, true);
  if (b.constant() && !a.varies) {
    result = {.per_row = a.per_row,
              .offsets = for_lanes([&](uint32_t l) { return a.offsets[l] * b.residue; })};
  } else if (result.per_row) {
    a = by_rows(a, row_lanes);
    b = by_rows(b, row_lanes);
  }
  if (!result.varies) {
    const auto zeros = [](const AffineForm& f) {
      return std::min(f.known_bits, trailing_zeros(f.residue));
    };
    set_low_bits(result, std::min(a.known_bits + zeros(b), b.known_bits + zeros(a)),
                 a.residue * b.residue);
  }
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  set_range(result, low, high);
  return result;
}

/// Each lane's lowest `bits` bits, if they are known and the bits above are the same in all lanes.
std::optional<Lanes> split_low_bits(const AffineForm& form, uint32_t bits) {
  if (form.varies || form.known_bits < bits) return std::nullopt;
  const uint32_t mask = low_mask(bits);
  const Lanes lanes =
      for_lanes([&](uint32_t l) { return (form.residue & mask) + form.offsets[l]; });
  if (std::ranges::max(lanes) > mask) return std::nullopt;
  return lanes;
}

AffineForm from_low_bits(const Lanes& lanes, uint32_t known, bool per_row) {
  AffineForm result{.per_row = per_row,
                    .offsets = for_lanes([&](uint32_t l) { return lanes[l] - lanes[0]; })};
  set_low_bits(result, known, lanes[0]);
  return result;
}

AffineForm bitwise(Op op, AffineForm a, AffineForm b, uint32_t row_lanes) {
  if (a.constant()) std::swap(a, b);
  const bool masks = op == Op::And && b.constant();
  if (masks && !a.varies && !a.per_row && b.residue <= low_mask(a.known_bits)) {
    return AffineForm::exactly(
        for_lanes([&](uint32_t l) { return (a.residue + a.offsets[l]) & b.residue; }));
  }
  AffineForm result = nonlinear(std::array{a, b}, row_lanes, true);
  if (a.per_row || b.per_row) {
    a = by_rows(a, row_lanes);
    b = by_rows(b, row_lanes);
  }
  const uint32_t known = std::min(a.known_bits, b.known_bits);
  const auto left = split_low_bits(a, known);
  const auto right = split_low_bits(b, known);
  if (left && right) {
    const Evaluator evaluate = lane_op_info(op, Type::B32).evaluate;
    result =
        from_low_bits(for_lanes([&](uint32_t l) { return evaluate((*left)[l], (*right)[l], 0); }),
                      known, a.per_row);
    if (masks && trailing_zeros(b.residue) > known)
      set_low_bits(result, trailing_zeros(b.residue), 0);
  }
  if (op == Op::And && (a.low >= 0 || b.low >= 0)) {
    set_range(result, 0, std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high));
  } else if (a.low >= 0 && b.low >= 0) {
    set_range(result, 0, low_mask(std::bit_width(static_cast<uint32_t>(a.high | b.high))));
  }
  return result;
}

AffineForm shift_right(Op op, const AffineForm& a, uint32_t count, uint32_t row_lanes) {
  AffineForm result = nonlinear(std::array{a}, row_lanes, true);
  // The bit that an arithmetic shift copies must be among those that all lanes share.
  const uint32_t known = std::min(a.known_bits, 31U);
  if (const auto lanes = split_low_bits(a, known)) {
    result = from_low_bits(for_lanes([&](uint32_t l) { return (*lanes)[l] >> count; }),
                           known - std::min(known, count), a.per_row);
  }
  if (op == Op::ShrS || a.low >= 0) {
    set_range(result, a.low >> count, a.high >> count);
  } else {
    set_range(result, 0, ~0U >> count);
  }
  return result;
}

/// Whether all lanes lie on one side of a bound, as with %tid.x < 64.
bool is_uniform_comparison(Op op, const AffineForm& a, const AffineForm& b) {
  const bool bound_first = a.constant().has_value();
  const AffineForm& value = bound_first ? b : a;
  const auto bound = (bound_first ? a : b).constant();
  if (!bound || value.per_row) return false;
  const bool strict = op == Op::LessU || op == Op::LessS;
  const uint32_t first_above = *bound + (strict == bound_first ? 1 : 0);
  return split_low_bits(value, std::min({value.known_bits, trailing_zeros(first_above), 31U}))
      .has_value();
}

AffineForm apply_to_inexact(Op op, std::span<const AffineForm> x, uint32_t row_lanes) {
  const uint32_t count = x.back().constant().value_or(32);
  switch (op) {
    case Op::Move: return x[0];
    case Op::Add:
    case Op::Sub: return sum(x[0], x[1], op == Op::Sub, row_lanes);
    case Op::Mul: return product(x[0], x[1], row_lanes);
    case Op::Mad: return sum(product(x[0], x[1], row_lanes), x[2], false, row_lanes);
    case Op::And:
    case Op::Or:
    case Op::Xor: return bitwise(op, x[0], x[1], row_lanes);
    case Op::Shl:
      return count < 32 ? product(x[0], AffineForm::exactly(1U << count), row_lanes)
                        : nonlinear(x, row_lanes, true);
    case Op::ShrU:
    case Op::ShrS:
      return count < 32 ? shift_right(op, x[0], count, row_lanes) : nonlinear(x, row_lanes, true);
    case Op::Select: return x[2].varies ? AffineForm::varying() : join(x[0], x[1], row_lanes);
    case Op::LessU:
    case Op::LessS:
    case Op::LessEqualU:
    case Op::LessEqualS:
      return is_uniform_comparison(op, x[0], x[1]) ? AffineForm() : nonlinear(x, row_lanes, false);
    case Op::MinS:
    case Op::MaxS:
    case Op::MinU:
    case Op::MaxU: return nonlinear(x, row_lanes, true);
    default: return nonlinear(x, row_lanes, false);
  }
}

}  // namespace

AffineForm AffineForm::exactly(const Lanes& lanes) {
  AffineForm form = from_low_bits(lanes, 32, false);
  const auto [low, high] =
      std::ranges::minmax(lanes, {}, [](uint32_t lane) { return static_cast<int32_t>(lane); });
  set_range(form, static_cast<int32_t>(low), static_cast<int32_t>(high));
  return form;
}

AffineForm AffineForm::exactly(uint32_t value) {
  const auto number = static_cast<int32_t>(value);
  return {.known_bits = 32, .residue = value, .low = number, .high = number};
}

bool AffineForm::is_uniform() const { return !varies && !per_row && offsets == Lanes{}; }

bool AffineForm::is_uniform_in_rows(uint32_t row_lanes) const {
  return !varies && by_rows(*this, row_lanes).offsets == Lanes{};
}

std::optional<uint32_t> AffineForm::constant() const {
  if (known_bits != 32 || !is_uniform()) return std::nullopt;
  return residue;
}

AffineForm by_rows(AffineForm form, uint32_t row_lanes) {
  if (form.varies || form.per_row || row_lanes == kWarpSize) return form;
  form.per_row = true;
  for (uint32_t first = 0; first < kWarpSize; first += row_lanes) {
    const uint32_t step = form.offsets[first];
    set_low_bits(form, std::min(form.known_bits, trailing_zeros(step)), form.residue);
    for (uint32_t l = first; l < first + row_lanes; ++l) form.offsets[l] -= step;
  }
  return form;
}

AffineForm join(const AffineForm& a, const AffineForm& b, uint32_t row_lanes) {
  const bool alike = a.per_row == b.per_row && a.offsets == b.offsets;
  AffineForm result = alike ? a : by_rows(a, row_lanes);
  const AffineForm other = alike ? b : by_rows(b, row_lanes);
  if (a.varies || b.varies || result.offsets != other.offsets) {
    result = AffineForm::varying();
  } else {
    const uint32_t agreed = trailing_zeros(result.residue ^ other.residue);
    set_low_bits(result, std::min({result.known_bits, other.known_bits, agreed}), result.residue);
  }
  set_range(result, std::min(a.low, b.low), std::max(a.high, b.high));
  return result;
}

AffineForm apply_to_forms(Op op, std::span<const AffineForm> operands, uint32_t row_lanes) {
  const LaneOpInfo info = lane_op_info(op, Type::B32);
  if (info.result == Type::Pred || !std::ranges::all_of(operands, &AffineForm::is_exact)) {
    return apply_to_inexact(op, operands, row_lanes);
  }
  return AffineForm::exactly(for_lanes([&](uint32_t l) {
    std::array<uint32_t, 3> bits{};
    for (size_t i = 0; i < operands.size(); ++i)
      bits[i] = operands[i].residue + operands[i].offsets[l];
    return info.evaluate(bits[0], bits[1], bits[2]);
  }));
}

}  // namespace softwarp::ir
