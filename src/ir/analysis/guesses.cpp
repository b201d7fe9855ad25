#include "ir/analysis/guesses.h"

#include <algorithm>
#include <bit>

namespace softwarp::ir {
namespace {

using Rule = Inference::Rule;
using Scope = Shape::Scope;

/// The check of a guess compares differences of this size at most, which cannot overflow.
constexpr uint64_t kMaxSpan = 1 << 24;

/// Whether few warps straddle a multiple of `period`.
bool rarely_straddles(uint64_t span, uint64_t period) {
  return period >= 4 * span || (period > span && period % std::bit_ceil(span + 1) == 0);
}

Inference guessed(Shape shape, Rule rule, size_t operand) {
  shape.guess = Shape::Guess::Interior;
  shape.nan = Shape::Nan::Exact;
  return {shape.widened(Scope::Block), rule, static_cast<uint8_t>(operand)};
}

std::optional<Inference> guess_selection(std::span<const Shape> x, const ThreadSet& threads) {
  const bool always_differs = x[2].scope == Scope::Constant && !x[2].is_uniform_in_warps();
  if (x[0].varies() || x[1].varies() || x[2].from_memory || always_differs) return std::nullopt;
  const auto differs = [&](size_t side) { return widest_span(x[side].offsets, threads) != 0; };
  if (differs(0) != differs(1)) {
    const size_t side = differs(0) ? 0 : 1;
    return guessed(x[side], Rule::Selected, side);
  }
  const Shape either = join(x[0], x[1]).widened(Scope::Warp);
  if (either.varies()) return std::nullopt;
  return guessed(either, Rule::SelectedAlike, 0);
}

}  // namespace

std::optional<Inference> guess_interior(Op op, std::span<const Shape> x, const ThreadSet& threads,
                                        Scope scope) {
  using enum Op;
  if (op == Select && scope == Scope::Warp) return guess_selection(x, threads);
  if (x.size() != 2 || x[0].scope > scope || x[1].scope > scope) return std::nullopt;
  const auto span_of = [&](const Shape& shape) {
    return scope == Scope::Warp ? widest_span(shape.offsets, threads)
                                : extent_in_block(shape.offsets, threads).span();
  };
  const size_t side = span_of(x[0]) != 0 ? 0 : 1;
  const Shape& other = x[1 - side];
  if (span_of(other) != 0 || extent_in_block(x[side].offsets, threads).span() > kMaxSpan ||
      (scope == Scope::Block && other.offsets != nullptr)) {
    return std::nullopt;
  }
  const uint64_t span = span_of(x[side]);
  const std::optional<uint64_t> constant = other.constant();
  Shape result = Shape::any(x[0].type(), scope);
  std::optional<uint64_t> period;
  switch (op) {
    case MinU:
    case MaxU:
    case MinS:
    case MaxS:
      // A clamp of %tid alone is there for the block's own edges, which every block has.
      if (x[side].scope == Scope::Constant) break;
      return guessed(x[side], Rule::Unclamped, side);
    case DivU:
    case DivS:
      if (side == 0 && (constant || scope == Scope::Warp)) period = constant.value_or(UINT64_MAX);
      break;
    case ShrU:
    case ShrS:
      if (side == 0 && constant && *constant < 64) period = 1ULL << *constant;
      break;
    case And:
      if (!constant) break;
      if (std::has_single_bit(*constant + 1)) {
        period = *constant + 1;
        result.offsets = x[side].widened(scope).offsets;
      } else if (const uint64_t step = -*constant & low_mask(bits_of(other.type()));
                 std::has_single_bit(step)) {
        period = step;
      }
      break;
    default: break;
  }
  if (!period || !rarely_straddles(span, *period)) return std::nullopt;
  return guessed(result, Rule::Monotonic, side);
}

}  // namespace softwarp::ir
