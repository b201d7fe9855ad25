#include "adaptations/grid_sample.h"

#include <cstdint>

#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

// As in ATen/native/GridSamplerUtils.h, which does not compile in one unit with ConvUtils.h.
enum class Interpolation : uint8_t { Bilinear, Nearest, Bicubic };
enum class Padding : uint8_t { Zeros, Border, Reflection };

/// Pixel coordinates along one axis, and the factor by which padding multiplies their gradient.
struct Coordinates {
  at::Tensor pixels;
  at::Tensor slope;

  void reflect(double low, double span) {
    const at::Tensor width = pixels.new_full({}, span);
    const at::Tensor shifted = pixels.sub(low);
    const at::Tensor rest = shifted.abs().fmod(width);
    const at::Tensor odd = shifted.abs().div(width.expand_as(pixels)).floor().fmod(2).ne(0);
    pixels = width.sub(rest).where(odd, rest).add(low);
    slope = slope.neg().where(odd.ne(shifted.lt(0)), slope);
  }

  void clip(int64_t size) {
    slope = slope.mul(pixels.gt(0).logical_and(pixels.lt(size - 1)));
    pixels = pixels.clamp(0, size - 1);
  }
};

}  // namespace

void grid_sample_backward(const Operator& op, Values& values) {
  const Call call(op, values);
  const at::Tensor input = call.tensor("input");
  const at::Tensor grid = call.tensor("grid");
  const at::ScalarType type = input.scalar_type();
  const bool has_out = op.writes(values.size() - 1);
  if (has_out || !is_half_or_bfloat(type) || grid.scalar_type() != type) {
    return call_or_widen(op, values);
  }
  const auto interpolation = static_cast<Interpolation>(call["interpolation_mode"].toInt());
  // Bicubic sampling pads each of its taps, and not the coordinate.
  const auto padding = interpolation == Interpolation::Bicubic
                           ? Padding::Zeros
                           : static_cast<Padding>(call["padding_mode"].toInt());
  const bool aligned = call["align_corners"].toBool();

  // A grid in fp64 that points at the rounded coordinates.
  const at::Tensor exact = grid.to(at::kDouble);
  const at::Tensor slopes = exact.new_ones(exact.sizes());
  for (int64_t axis = 0; axis < grid.size(-1); ++axis) {
    const int64_t size = input.size(-1 - axis);
    const auto span = static_cast<double>(aligned ? size - 1 : size);
    const double low = aligned ? 0 : -0.5;
    if (span == 0) {
      exact.select(-1, axis).zero_();
      continue;
    }
    Coordinates coordinates{exact.select(-1, axis).add(1).mul(span / 2).add(low).to(type),
                            slopes.select(-1, axis)};
    if (padding == Padding::Reflection) coordinates.reflect(low, span);
    if (padding != Padding::Zeros) coordinates.clip(size);
    if (interpolation == Interpolation::Nearest) coordinates.pixels.round_();
    constexpr double kNudge = 1e-10;  // Keeps an integer coordinate from rounding down.
    exact.select(-1, axis).copy_(
        coordinates.pixels.to(at::kDouble).add(kNudge - low).mul(2 / span).sub(1));
    slopes.select(-1, axis).copy_(coordinates.slope);
  }
  values[op.index("grid")] = exact;
  if (padding != Padding::Zeros) values[op.index("padding_mode")] = int64_t{0};
  call_converted(op, values, [](at::ScalarType) { return at::kDouble; });
  values[1] = map_tensors(values[1], [&](const at::Tensor& each) { return each.mul(slopes); });
  for (c10::IValue& result : values) {
    result = map_tensors(result, [&](const at::Tensor& each) { return each.to(type); });
  }
}

}  // namespace softwarp::bridge
