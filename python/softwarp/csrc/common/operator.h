#pragma once

// The types that all of the bridge's boxed kernels share: an operator, a call of it, and helpers
// for the IValues on the dispatcher's stack.

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/ivalue.h>
#include <ATen/core/stack.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::bridge {

using Arguments = c10::ArrayRef<c10::IValue>;
using Values = std::vector<c10::IValue>;

struct Operator;
class Call;

/// Makes the argument checks that the operator's CUDA kernel has and its CPU kernel lacks.
using CudaCheck = void (*)(const Call& call);

/// Replaces the plain call of a CPU kernel whose results differ from the CUDA kernel's. It gets CPU
/// tensors in `values`, and leaves the results there.
using Adaptation = void (*)(const Operator& op, Values& values);

/// An operator overload that the bridge runs on the CPU, and what bridge/routes.py knows about it.
struct Operator {
  c10::OperatorHandle handle;
  c10::DispatchKey cpu_key;
  bool checks_devices = false;  ///< Its CUDA wrapper rejects even 0-dim CPU tensors.
  bool widens = true;           ///< CUDA has kernels for 16-bit floats, even if the CPU has none.
  CudaCheck cuda_check = nullptr;
  Adaptation adaptation = nullptr;
  std::string full_name = c10::toString(handle.operator_name());

  [[nodiscard]] const c10::FunctionSchema& schema() const { return handle.schema(); }
  [[nodiscard]] const c10::OperatorName& name() const { return handle.operator_name(); }

  /// The name that all overloads and in-place variants share, such as "aten::add".
  [[nodiscard]] std::string_view base_name() const {
    const std::string_view whole = name().name;
    return whole.ends_with('_') ? whole.substr(0, whole.size() - 1) : whole;
  }

  [[nodiscard]] size_t index(std::string_view argument) const {
    const std::optional<int> found = schema().argumentIndexWithName(argument);
    TORCH_CHECK(found, "softwarp: ", full_name, " has no argument named ", argument);
    return *found;
  }

  [[nodiscard]] bool writes(size_t argument) const {
    const c10::AliasInfo* alias = schema().arguments()[argument].alias_info();
    return alias != nullptr && alias->isWrite();
  }
};

/// A call's arguments by name. It does not own them.
class Call {
 public:
  Call(const Operator& op, Arguments arguments) : op_(op), arguments_(arguments) {}

  [[nodiscard]] const Operator& op() const { return op_; }
  [[nodiscard]] Arguments arguments() const { return arguments_; }
  [[nodiscard]] const at::Tensor& first() const { return arguments_[0].toTensor(); }
  const c10::IValue& operator[](std::string_view name) const { return arguments_[op_.index(name)]; }

  /// Undefined for None.
  [[nodiscard]] at::Tensor tensor(std::string_view name) const {
    const c10::IValue& value = (*this)[name];
    return value.isNone() ? at::Tensor() : value.toTensor();
  }

 private:
  const Operator& op_;
  Arguments arguments_;
};

/// Throws the error of PyTorch's AT_DISPATCH macros for `kernel`, unless `implemented`.
inline void require_type(bool implemented, std::string_view kernel, at::ScalarType type) {
  TORCH_CHECK_NOT_IMPLEMENTED(implemented, '"', kernel, "\" not implemented for '", type, "'");
}

/// Whether the tensor is just sizes and strides over a storage: not sparse, nested or quantized.
inline bool is_plain(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && !tensor.is_nested() && !tensor.is_quantized();
}

inline bool is_plain_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && is_plain(value.toTensor());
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
