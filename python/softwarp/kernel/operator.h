#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/ivalue.h>
#include <ATen/core/stack.h>

#include <vector>

namespace softwarp::bridge {

using Arguments = c10::ArrayRef<c10::IValue>;
using Values = std::vector<c10::IValue>;

/// An operator overload that runs on the host, and what routes.py knows about it.
struct Operator {
  c10::OperatorHandle handle;
  c10::DispatchKey cpu_key;
  bool checks_devices = false;  ///< On a card, it refuses even zero-dimensional CPU tensors.
  bool widens = true;  ///< A card has kernels for 16-bit floats, whether or not the CPU does.

  [[nodiscard]] const c10::FunctionSchema& schema() const { return handle.schema(); }
  [[nodiscard]] const c10::OperatorName& name() const { return handle.operator_name(); }

  [[nodiscard]] bool writes(size_t argument) const {
    const c10::AliasInfo* alias = schema().arguments()[argument].alias_info();
    return alias != nullptr && alias->isWrite();
  }

  /// Whether a card would have to send data to the host before the operator could return.
  [[nodiscard]] bool reads_back() const {
    // Indexing has the tag for the sake of masks, which have become indices by now.
    return handle.hasTag(at::Tag::data_dependent_output) ||
           (handle.hasTag(at::Tag::dynamic_output_shape) && name().name != "aten::index");
  }
};

/// Whether the tensor is just sizes and strides over a storage: not sparse, nested or quantized.
inline bool is_plain(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && !tensor.is_nested() && !tensor.is_quantized();
}

/// Calls `visit` with each defined tensor in `value`, which may be a list.
template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) for_each_tensor(item, visit);
  }
}

/// `value` with each defined tensor replaced by what `change` makes of it.
template <class Change>
c10::IValue map_tensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor() && value.toTensor().defined()) return change(value.toTensor());
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  list.reserve(value.toListRef().size());
  for (const c10::IValue& item : value.toListRef()) list.push_back(map_tensors(item, change));
  return list;
}

}  // namespace softwarp::bridge
