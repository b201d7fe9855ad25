// On a card, tensors are cast to their common type, and 16-bit floats are then computed in fp32.
// Scalars, and tensors on the CPU, go straight to fp32. The CPU kernels vary in both.

#include "adaptations/elementwise.h"

#include <ATen/ScalarOps.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/result_type.h>
#include <c10/core/DefaultDtype.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <type_traits>

#include "adaptations/integer_division.h"
#include "adaptations/loops.h"
#include "common/vectorized.h"
#include "fallback/host_aliases.h"
#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

bool is_exact_in(at::ScalarType type, const at::Scalar& scalar) {
  if (scalar.isComplex()) return false;
  const double value = scalar.toDouble();
  const auto single = static_cast<float>(value);
  return value == (type == at::kHalf ? float{at::Half(single)} : float{at::BFloat16(single)});
}

/// The type that the first two arguments are computed in, if they are plain tensors.
std::optional<at::ScalarType> common_type(const Values& values) {
  if (!is_plain_tensor(values[0]) || !is_plain_tensor(values[1])) return std::nullopt;
  return at::result_type(values[0].toTensor(), values[1].toTensor());
}

/// For CUDA kernels that keep their scalar arguments in fp32.
void with_wide_scalars(const Operator& op, Values& values) {
  const at::ScalarType type = values[0].toTensor().scalar_type();
  const bool rounded =
      is_half_or_bfloat(type) && std::ranges::any_of(values, [&](const auto& each) {
        return each.isScalar() && !is_exact_in(type, each.toScalar());
      });
  (rounded ? call_widened : call_or_widen)(op, values);
}

/// For the few CUDA kernels that round their scalar arguments to 16 bits.
void with_narrow_scalars(const Operator& op, Values& values) {
  const at::ScalarType type = values[0].toTensor().scalar_type();
  for (c10::IValue& value : values) {
    if (!value.isScalar() || !is_half_or_bfloat(type)) continue;
    const at::Scalar given = value.toScalar();
    value = type == at::kHalf ? float{given.toHalf()} : float{given.toBFloat16()};
  }
  call_or_widen(op, values);
}

void arithmetic(const Operator& op, Values& values) {
  const std::optional<at::ScalarType> type = common_type(values);
  if (!type || !is_half_or_bfloat(*type)) return call_or_widen(op, values);
  const std::optional<int> alpha = op.schema().argumentIndexWithName("alpha");
  bool widen = alpha && !values[*alpha].toScalar().equal(1);
  for (const size_t i : {0, 1}) {
    const at::Tensor operand = values[i].toTensor();
    if (operand.scalar_type() == *type || op.writes(i)) continue;
    const bool dividend = i == 0 && op.base_name().find("div") != std::string_view::npos;
    if (is_host_alias(operand) || dividend) {
      values[i] = operand.to(*type);
    } else if (i == 0 || op.base_name() != "aten::mul") {  // The CPU keeps that factor in fp32 too.
      widen = widen || !is_exact_in(*type, operand.item());
    }
  }
  (widen ? call_widened : call_or_widen)(op, values);
}

/// A card divides by a scalar by multiplying with its reciprocal, so 49 / 49 is not always 1.
void true_division(const Operator& op, Values& values) {
  std::optional<at::ScalarType> type = common_type(values);
  if (type && c10::isIntegralType(*type, true)) type = c10::get_default_dtype_as_scalartype();
  if (!type || is_host_alias(values[1].toTensor()) || !at::isFloatingType(*type)) {
    return arithmetic(op, values);
  }
  const at::Tensor dividend = values[0].toTensor().to(*type);
  const double divisor = values[1].toTensor().item<double>();
  const at::Tensor factor = at::native::wrapped_scalar_tensor(
      *type == at::kDouble ? 1 / divisor : 1 / static_cast<float>(divisor));
  at::Tensor out = output_of(op, values);
  values = {out.defined() ? at::mul_out(out, dividend, factor) : dividend.mul(factor)};
}

void rounding_division(const Operator& op, Values& values, IntegerDivision kind) {
  const std::optional<at::ScalarType> type = common_type(values);
  if (!type || !c10::isIntegralType(*type, false)) return arithmetic(op, values);
  divide_integers(op, values, kind);
}

void division(const Operator& op, Values& values) {
  const std::optional<int> mode = op.schema().argumentIndexWithName("rounding_mode");
  if (!mode || values[*mode].isNone()) return true_division(op, values);
  const std::string& name = values[*mode].toStringRef();
  if (name != "floor" && name != "trunc") return call_unchanged(op, values);
  rounding_division(op, values, name == "floor" ? IntegerDivision::Floor : IntegerDivision::Trunc);
}

void floor_division(const Operator& op, Values& values) {
  rounding_division(op, values, IntegerDivision::Floor);
}

/// The CPU's vector code for floats gives NaN if the quotient overflows.
template <IntegerDivision kKind>
void remainder(const Operator& op, Values& values) {
  if (values[0].isScalar()) {
    static const Operator& tensor_overload = *new Operator{
        c10::Dispatcher::singleton().findSchemaOrThrow("aten::remainder", "Tensor"), op.cpu_key};
    values[0] = at::native::wrapped_scalar_tensor(values[0].toScalar());
    return remainder<kKind>(tensor_overload, values);
  }
  const std::optional<at::ScalarType> type = common_type(values);
  if (type && c10::isIntegralType(*type, false)) return divide_integers(op, values, kKind);
  const auto compute = [&]<class T>(T) {
    at::TensorIterator operands = iterate(op, values, 2);
    map_elements<T, T, T>(operands, [](float dividend, float divisor) {
      const float rest = std::fmod(dividend, divisor);
      const bool flips_sign =
          kKind == IntegerDivision::Modulo && rest != 0 && (rest < 0) != (divisor < 0);
      return flips_sign ? rest + divisor : rest;
    });
    finish(operands, values);
  };
  if (type == at::kFloat) return compute(float{});
  if (type == at::kBFloat16) return compute(at::BFloat16());
  call_or_widen(op, values);
}

template <IntegerDivision kKind>
void gcd_or_lcm(const Operator& op, Values& values) {
  const std::optional<at::ScalarType> type = common_type(values);
  if (!type || !c10::isIntegralType(*type, false)) return call_unchanged(op, values);
  divide_integers(op, values, kKind);
}

template <class T, bool kDivides>
void add_scaled(at::TensorIteratorBase& operands, float scale) {
  const auto compute = [scale](float base, float first, float second) {
    return std::fma(scale, kDivides ? first / second : first * second, base);
  };
  if (!operands.is_contiguous()) return map_elements<T, T, T, T>(operands, compute);
  operands.for_each([&](char** data, const int64_t* /*strides*/, int64_t count) {
    constexpr int64_t kChunk = 1 << 20;
    for (int64_t start = 0; start < count; start += kChunk) {
      const auto part = [&](int index) { return reinterpret_cast<T*>(data[index]) + start; };
      vectorized(static_cast<int>(std::min(kChunk, count - start)),
                 [out = part(0), a = part(1), b = part(2), c = part(3), compute](int i) {
                   out[i] = compute(a[i], b[i], c[i]);
                 });
    }
  });
}

/// addcmul and addcdiv. CUDA computes `value * (a * b)`. The CPU computes `(value * a) * b`, which
/// overflows for other inputs.
template <bool kDivides>
void addcmul_or_addcdiv(const Operator& op, Values& values) {
  const at::ScalarType type = values[0].toTensor().scalar_type();
  const bool alike = std::all_of(values.begin(), values.begin() + 3, [&](const c10::IValue& each) {
    return is_plain_tensor(each) && each.toTensor().scalar_type() == type;
  });
  if (!alike || (type != at::kFloat && type != at::kBFloat16)) {
    return call_or_widen(op, values);
  }
  at::TensorIterator operands = iterate(op, values, 3);
  const float scale = values[3].toScalar().toFloat();
  (type == at::kFloat ? add_scaled<float, kDivides> : add_scaled<at::BFloat16, kDivides>)(operands,
                                                                                          scale);
  finish(operands, values);
}

/// CUDA computes the powers 0.5 and -0.5 with sqrt and rsqrt. The CPU does so only for wider
/// dtypes.
void power(const Operator& op, Values& values) {
  const bool root = values[1].isDouble() && std::abs(values[1].toDouble()) == 0.5;
  (root ? call_widened : call_or_widen)(op, values);
}

/// For backward kernels that, on CUDA but not on the CPU, pass the gradient on where the
/// activation's input was NaN.
template <Adaptation kKernel>
void pass_gradient_at_nan(const Operator& op, Values& values) {
  const Call call(op, values);
  const bool scaled = op.base_name() == "aten::elu_backward";
  const at::Tensor saved = call.tensor(scaled ? "self_or_result" : "self");
  if (!saved.is_floating_point() || saved.numel() == 0 || !saved.max().isnan().item<bool>()) {
    return kKernel(op, values);
  }
  const at::Tensor nan = saved.isnan();
  const at::Tensor passed = call.first().mul(scaled ? call["scale"].toScalar() : 1);
  kKernel(op, values);
  values[0].toTensor().copy_(passed.where(nan, values[0].toTensor()));
}

/// On AVX-512 the CPU's kernel, which is oneDNN's, overflows from half the largest float on, and
/// turns infinity into NaN. Long before that, gelu(x) is x.
void gelu(const Operator& op, Values& values) {
  constexpr double kHuge = 1e38;
  const at::Tensor input = values[0].toTensor();
  if (!input.is_floating_point() || input.numel() == 0 || input.amax().item<double>() < kHuge) {
    return call_or_widen(op, values);
  }
  const at::Tensor saved = input.clone();  // The result may overwrite the input.
  call_or_widen(op, values);
  values[0].toTensor().copy_(saved.where(saved.ge(kHuge), values[0].toTensor()));
}

}  // namespace

Adaptation find_elementwise(std::string_view base_name) {
  static const std::map<std::string_view, Adaptation> adaptations = {
      {"aten::add", arithmetic},
      {"aten::sub", arithmetic},
      {"aten::rsub", arithmetic},
      {"aten::mul", arithmetic},
      {"aten::div", division},
      {"aten::floor_divide", floor_division},
      {"aten::fmod", remainder<IntegerDivision::Remainder>},
      {"aten::remainder", remainder<IntegerDivision::Modulo>},
      {"aten::gcd", gcd_or_lcm<IntegerDivision::Gcd>},
      {"aten::lcm", gcd_or_lcm<IntegerDivision::Lcm>},
      {"aten::addcmul", addcmul_or_addcdiv<false>},
      {"aten::addcdiv", addcmul_or_addcdiv<true>},
      {"aten::pow", power},
      {"aten::gelu", gelu},
      {"aten::clamp", with_wide_scalars},
      {"aten::clamp_min", with_wide_scalars},
      {"aten::clamp_max", with_wide_scalars},
      {"aten::hardtanh", with_wide_scalars},
      {"aten::threshold", with_narrow_scalars},
      {"aten::threshold_backward", with_narrow_scalars},
      {"aten::softshrink", with_narrow_scalars},
      {"aten::softshrink_backward", pass_gradient_at_nan<with_narrow_scalars>},
      {"aten::hardshrink_backward", pass_gradient_at_nan<call_or_widen>},
      {"aten::hardtanh_backward", pass_gradient_at_nan<call_or_widen>},
      {"aten::hardswish_backward", pass_gradient_at_nan<call_or_widen>},
      {"aten::elu_backward", pass_gradient_at_nan<call_or_widen>},
      // The CPU rounds the steps of these to 16 bits.
      {"aten::logit", call_widened},
      {"aten::logit_backward", call_widened},
      {"aten::polygamma", call_widened},
  };
  const auto found = adaptations.find(base_name);
  return found == adaptations.end() ? nullptr : found->second;
}

}  // namespace softwarp::bridge
