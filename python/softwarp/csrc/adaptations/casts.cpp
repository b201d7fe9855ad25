#include "adaptations/casts.h"

#include <ATen/TensorIterator.h>

#include <cmath>
#include <cstdint>
#include <limits>

#include "adaptations/loops.h"
#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

/// PTX's cvt.rzi. NaN becomes 0 from f32 to 32 bits, and otherwise the top bit alone.
template <class Integer, class Float>
Integer saturate(Float value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) {
    const bool zero = sizeof(Float) == 4 && sizeof(Integer) == 4;
    return zero ? 0 : static_cast<Integer>(uint64_t{1} << (8 * sizeof(Integer) - 1));
  }
  if (value <= static_cast<Float>(Limits::min())) return Limits::min();
  return value >= static_cast<Float>(Limits::max()) ? Limits::max() : static_cast<Integer>(value);
}

/// Converts to `Through`, and keeps the low bits of that.
template <class Target, class Through>
void cast_through(const at::Tensor& to, const at::Tensor& from) {
  at::TensorIterator operands = at::TensorIteratorConfig()
                                    .check_all_same_dtype(false)
                                    .resize_outputs(false)
                                    .add_output(to)
                                    .add_const_input(from)
                                    .build();
  if (from.scalar_type() == at::kDouble) {
    map_elements<Target, double>(operands, [](double x) { return saturate<Through>(x); });
  } else {
    map_elements<Target, float>(operands, [](float x) { return saturate<Through>(x); });
  }
}

bool truncates(at::ScalarType to, const at::Tensor& from) {
  return c10::isIntegralType(to, false) && from.is_floating_point() && is_plain(from);
}

void cast(const at::Tensor& to, const at::Tensor& given) {
  const at::Tensor from =
      given.scalar_type() == at::kDouble ? given.resolve_neg() : given.to(at::kFloat).resolve_neg();
  switch (to.scalar_type()) {
    case at::kByte: return cast_through<uint8_t, int64_t>(to, from);  // As in c10::convert.
    case at::kChar: return cast_through<int8_t, int32_t>(to, from);
    case at::kShort: return cast_through<int16_t, int32_t>(to, from);
    case at::kUInt16: return cast_through<uint16_t, uint32_t>(to, from);
    case at::kInt: return cast_through<int32_t, int32_t>(to, from);
    case at::kUInt32: return cast_through<uint32_t, uint32_t>(to, from);
    case at::kUInt64: return cast_through<uint64_t, uint64_t>(to, from);
    default: return cast_through<int64_t, int64_t>(to, from);
  }
}

}  // namespace

void copy_with_casts(const Operator& op, Values& values) {
  const at::Tensor to = values[0].toTensor();
  at::Tensor from = values[1].toTensor();
  if (from.is_complex() && c10::isIntegralType(to.scalar_type(), false)) {
    from = at::view_as_real(from.resolve_conj()).select(-1, 0);
  }
  if (!truncates(to.scalar_type(), from)) return call_or_widen(op, values);
  cast(to, from);
  if (to.is_neg()) to._neg_view().neg_();
  values = {to};
}

void cast_input(const Operator& op, Values& values) {
  const Call call(op, values);
  const at::Tensor input = call.first();
  const bool has_out = op.schema().arguments().back().is_out();
  const at::ScalarType type = call["dtype"].toOptional<at::ScalarType>().value_or(
      (has_out ? values.back().toTensor() : input).scalar_type());
  if (op.writes(0) || !truncates(type, input)) return;
  values[0] = input.new_empty(input.sizes(), type);
  cast(values[0].toTensor(), input);
}

}  // namespace softwarp::bridge
