#pragma once

// Access to the components of a sparse or nested tensor: the strided tensors that hold its indices
// and values.

#include <ATen/core/Tensor.h>

#include <functional>

namespace softwarp::bridge {

inline bool has_components(const at::Tensor& tensor) {
  return tensor.is_nested() || tensor.is_sparse() ||
         tensor.key_set().has(c10::DispatchKey::SparseCsr);
}

/// A tensor like `tensor`, whose components are those that `change` returns, on their device.
at::Tensor map_components(const at::Tensor& tensor,
                          const std::function<at::Tensor(const at::Tensor&)>& change);

/// Gives `tensor` the shape of `source`, and its components without copying them.
void set_components(const at::Tensor& tensor, const at::Tensor& source);

}  // namespace softwarp::bridge
