#include "fallback/widening.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace softwarp::bridge {
namespace {

std::optional<at::ScalarType> find_narrow_type(const Values& values) {
  std::optional<at::ScalarType> found;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (is_narrow(tensor.scalar_type())) found = tensor.scalar_type();
    });
  }
  return found;
}

bool lacks_narrow_kernel(const c10::Error& error) {
  const auto mentions = [&](std::string_view words) {
    return error.msg().find(words) != std::string::npos;
  };
  return (mentions("Half") || mentions("BFloat16") || mentions("BComplex32")) &&
         (mentions("not implemented") || mentions("Unsupported"));
}

bool is_dtype_argument(const c10::Argument& argument) {
  c10::TypePtr type = argument.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  return type->kind() == c10::TypeKind::ScalarTypeType;
}

/// The type of a result that was computed in 32 bits from `narrow` arguments.
at::ScalarType narrowed(at::ScalarType result, at::ScalarType narrow) {
  if (result == at::kFloat) return c10::toRealValueType(narrow);
  if (result != at::kComplexFloat || narrow == at::kBFloat16) return result;
  return narrow == at::kHalf ? at::kComplexHalf : narrow;
}

}  // namespace

bool is_narrow(at::ScalarType type) {
  return is_half_or_bfloat(type) || (c10::isComplexType(type) && c10::elementSize(type) == 4);
}

at::ScalarType opmath_type(at::ScalarType type) {
  if (!is_narrow(type)) return type;
  return c10::isComplexType(type) ? at::kComplexFloat : at::kFloat;
}

void call_unchanged(const Operator& op, Values& values) {
  op.handle.redispatchBoxed(c10::DispatchKeySet(op.cpu_key), &values);
}

void call_converted(const Operator& op, Values& values, at::ScalarType (*widen)(at::ScalarType)) {
  std::vector<std::pair<at::Tensor, at::Tensor>> written;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].isInt() && is_dtype_argument(op.schema().arguments()[i])) {
      values[i] = widen(values[i].toScalarType());
    }
    values[i] = map_tensors(values[i], [&](const at::Tensor& tensor) {
      at::Tensor wide = tensor.to(widen(tensor.scalar_type()));
      if (op.writes(i) && !wide.is_same(tensor)) written.emplace_back(tensor, wide);
      return wide;
    });
  }
  call_unchanged(op, values);
  for (const auto& [original, wide] : written) {
    if (!is_plain(original)) {
      original.resize_as_sparse_(wide.to(original.scalar_type()));
    } else if (original.sizes() != wide.sizes()) {
      original.resize_(wide.sizes());
    }
    original.copy_(wide);
    for (c10::IValue& result : values) {
      if (result.isTensor() && result.toTensor().is_same(wide)) result = original;
    }
  }
}

void call_widened(const Operator& op, Values& values) {
  const std::optional<at::ScalarType> narrow = find_narrow_type(values);
  if (!narrow) return call_unchanged(op, values);
  call_converted(op, values);
  for (size_t i = 0; i < values.size(); ++i) {
    if (op.schema().returns()[i].alias_info() != nullptr) continue;
    values[i] = map_tensors(values[i], [&](const at::Tensor& tensor) {
      return tensor.to(narrowed(tensor.scalar_type(), *narrow));
    });
  }
}

void call_or_widen(const Operator& op, Values& values) {
  if (!op.widens || !find_narrow_type(values)) return call_unchanged(op, values);
  Values arguments = values;
  try {
    call_unchanged(op, values);
  } catch (const c10::Error& error) {
    if (!lacks_narrow_kernel(error)) throw;
    values = std::move(arguments);
    call_widened(op, values);
  }
}

}  // namespace softwarp::bridge
