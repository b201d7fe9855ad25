#include "fallback/components.h"

#include <ATen/NestedTensorImpl.h>
#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/_sparse_compressed_tensor_unsafe.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors.h>

namespace softwarp::bridge {
namespace {

// NOLINTBEGIN(*-static-cast-downcast): the layout tells the class
at::SparseTensorImpl& coo_impl(const at::Tensor& tensor) {
  return static_cast<at::SparseTensorImpl&>(*tensor.unsafeGetTensorImpl());
}

at::SparseCsrTensorImpl& csr_impl(const at::Tensor& tensor) {
  return static_cast<at::SparseCsrTensorImpl&>(*tensor.unsafeGetTensorImpl());
}
// NOLINTEND(*-static-cast-downcast)

}  // namespace

at::Tensor map_components(const at::Tensor& tensor,
                          const std::function<at::Tensor(const at::Tensor&)>& change) {
  if (tensor.is_nested()) {
    const at::native::NestedTensorImpl& impl = *at::native::get_nested_tensor_impl(tensor);
    return at::detail::make_tensor<at::native::NestedTensorImpl>(
        change(impl.get_unsafe_storage_as_tensor()), impl.get_nested_sizes(),
        impl.get_nested_strides(), impl.get_storage_offsets());
  }
  if (tensor.is_sparse()) {
    const at::SparseTensorImpl& impl = coo_impl(tensor);
    const at::Tensor values = change(impl.values());
    return at::_sparse_coo_tensor_with_dims_and_tensors(
        impl.sparse_dim(), impl.dense_dim(), tensor.sizes(), change(impl.indices()), values,
        tensor.options().device(values.device()), impl.coalesced());
  }
  const at::SparseCsrTensorImpl& impl = csr_impl(tensor);
  const at::Tensor values = change(impl.values());
  return at::_sparse_compressed_tensor_unsafe(change(impl.compressed_indices()),
                                              change(impl.plain_indices()), values, tensor.sizes(),
                                              tensor.options().device(values.device()));
}

void set_components(const at::Tensor& tensor, const at::Tensor& source) {
  if (tensor.is_nested()) return;  // No operator resizes one.
  if (tensor.is_sparse()) {
    const at::SparseTensorImpl& impl = coo_impl(source);
    coo_impl(tensor).raw_resize_(impl.sparse_dim(), impl.dense_dim(), source.sizes());
    coo_impl(tensor).set_indices_and_values_unsafe(impl.indices(), impl.values());
    coo_impl(tensor).set_coalesced(impl.coalesced());
    return;
  }
  const at::SparseCsrTensorImpl& impl = csr_impl(source);
  csr_impl(tensor).set_member_tensors(impl.compressed_indices(), impl.plain_indices(),
                                      impl.values(), source.sizes());
}

}  // namespace softwarp::bridge
