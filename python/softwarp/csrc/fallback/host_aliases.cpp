#include "fallback/host_aliases.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

#include <cstring>
#include <utility>

#include "common/library.h"
#include "fallback/components.h"

namespace softwarp::bridge {
namespace {

// From this many bytes on, a copy is faster on PyTorch's threads than with one memcpy.
constexpr size_t kLargeCopy = size_t{1} << 18;

/// A CPU storage over memory that it does not own. If a kernel grows it, it moves to the heap.
c10::Storage borrowed_storage(const void* data, size_t bytes, bool resizable) {
  // NOLINTNEXTLINE(*-const-cast): a DataPtr has no const form
  c10::DataPtr pointer(const_cast<void*>(data), c10::Device(c10::kCPU));
  return {c10::Storage::use_byte_size_t(), bytes, std::move(pointer), c10::GetCPUAllocator(),
          resizable};
}

at::Tensor flat_tensor(c10::Storage storage, caffe2::TypeMeta type) {
  const auto count = static_cast<int64_t>(storage.nbytes() / type.itemsize());
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), type);
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous({count});
  return tensor;
}

void copy_bytes(void* to, const void* from, size_t bytes) {
  if (bytes >= kLargeCopy) {
    const auto type = caffe2::TypeMeta::fromScalarType(bytes % 4 == 0 ? at::kInt : at::kByte);
    flat_tensor(borrowed_storage(to, bytes, false), type)
        .copy_(flat_tensor(borrowed_storage(from, bytes, false), type));
  } else if (bytes != 0) {
    std::memcpy(to, from, bytes);
  }
}

void copy_geometry(const at::Tensor& tensor, const at::Tensor& source) {
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(source.sizes(), source.strides(),
                                                      source.storage_offset());
}

/// A tensor like `source` over another storage.
at::Tensor with_storage(const at::Tensor& source, c10::Storage storage, c10::DispatchKey key) {
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage),
                                                         c10::DispatchKeySet(key), source.dtype());
  copy_geometry(tensor, source);
  if (source.is_conj()) tensor._set_conj(true);
  if (source.is_neg()) tensor._set_neg(true);
  if (source._is_zerotensor()) tensor._set_zero(true);
  return tensor;
}

/// A program can free or shrink a storage under its tensors. The CPU kernel would not notice.
void check_storage(const at::Tensor& tensor) {
  if (tensor.numel() == 0 || tensor._is_zerotensor()) return;
  const size_t needed = at::detail::computeStorageNbytes(
      tensor.sizes(), tensor.strides(), tensor.element_size(), tensor.storage_offset());
  const size_t held = tensor.storage().data() == nullptr ? 0 : tensor.storage().nbytes();
  TORCH_CHECK(held >= needed, "softwarp: a CUDA tensor spans ", needed,
              " bytes, but its storage holds ", held);
}

}  // namespace

bool is_host_alias(const at::Tensor& tensor) {
  // CUDA operators accept only 0-dim CPU tensors. Those own their memory, and an alias does not.
  return tensor.dim() > 0 || tensor.storage().data_ptr().get_context() == nullptr;
}

Values HostAliases::to_host(const Operator& op, Arguments arguments) {
  Values values(arguments.size());
  // Written tensors go first, because mutable_data() moves a copy-on-write storage.
  for (const bool written : {true, false}) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (op.writes(i) == written) values[i] = to_host(arguments[i], written);
    }
  }
  return values;
}

c10::IValue HostAliases::to_host(const c10::IValue& value, bool written) {
  if (value.isDevice()) return c10::Device(c10::kCPU);
  return map_tensors(value, [&](const at::Tensor& tensor) {
    return tensor.is_cuda() ? host_tensor(tensor, written) : tensor;
  });
}

at::Tensor HostAliases::host_tensor(const at::Tensor& tensor, bool written) {
  if (const auto known = indices_.find(tensor.unsafeGetTensorImpl()); known != indices_.end()) {
    return tensors_[known->second].host;
  }
  at::Tensor host;
  if (is_plain(tensor)) {
    check_storage(tensor);
    host = with_storage(tensor, host_storage(tensor, written), c10::DispatchKey::CPU);
  } else if (has_components(tensor)) {
    host = map_components(tensor, [&](const at::Tensor& part) {
      return with_storage(part, host_storage(part, written), c10::DispatchKey::CPU);
    });
  } else {
    host = tensor.to(c10::kCPU);
  }
  add(TensorPair{tensor, host, written});
  return host;
}

c10::Storage HostAliases::host_storage(const at::Tensor& tensor, bool written) {
  const c10::Storage& storage = tensor.storage();
  if (const auto known = indices_.find(storage.unsafeGetStorageImpl()); known != indices_.end()) {
    return storages_[known->second].host;
  }
  const void* const data = host_address(written ? storage.mutable_data() : storage.data());
  c10::Storage host = borrowed_storage(data, storage.nbytes(), storage.resizable());
  if (dummy_value_) {
    host.set_data_ptr_noswap(c10::GetCPUAllocator()->allocate(host.nbytes()));
    flat_tensor(host, tensor.dtype()).fill_(*dummy_value_);
  }
  return add(StoragePair{storage, host, host.data()}).host;
}

void HostAliases::to_device(Values& results) {
  for (const TensorPair& pair : tensors_) {
    if (pair.written) write_back(pair);
  }
  for (c10::IValue& result : results) {
    result = map_tensors(result, [&](const at::Tensor& host) { return device_tensor(host); });
  }
}

void HostAliases::write_back(const TensorPair& pair) {
  const at::Tensor& tensor = pair.device;
  const at::Tensor& host = pair.host;
  if (has_components(tensor)) return set_components(tensor, device_components(host));
  if (!is_plain(tensor)) {
    tensor.copy_(host.to(device_));
    return;
  }
  const c10::Storage storage = device_storage(host.storage());
  if (!storage.is_alias_of(tensor.storage())) {
    tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  }
  if (tensor.sizes() != host.sizes() || tensor.strides() != host.strides() ||
      tensor.storage_offset() != host.storage_offset()) {
    copy_geometry(tensor, host);
  }
  if (tensor.is_conj() != host.is_conj()) tensor._set_conj(host.is_conj());
}

at::Tensor HostAliases::device_tensor(const at::Tensor& host) {
  if (const auto known = indices_.find(host.unsafeGetTensorImpl()); known != indices_.end()) {
    return tensors_[known->second].device;
  }
  if (has_components(host)) return device_components(host);
  if (!is_plain(host)) return host.to(device_);
  return with_storage(host, device_storage(host.storage()), c10::DispatchKey::CUDA);
}

at::Tensor HostAliases::device_components(const at::Tensor& composite) {
  return map_components(composite, [&](const at::Tensor& part) { return device_tensor(part); });
}

c10::Storage HostAliases::device_storage(const c10::Storage& host) {
  const auto known = indices_.find(host.unsafeGetStorageImpl());
  if (known == indices_.end()) {
    const auto bytes = static_cast<int64_t>(host.nbytes());
    const at::Tensor buffer = at::empty({bytes}, at::TensorOptions(device_).dtype(at::kByte));
    StoragePair& pair = add(StoragePair{buffer.storage(), host});
    copy_to_device(pair);
    return pair.device;
  }
  StoragePair& pair = storages_[known->second];
  if (host.data() != pair.synced_data) {  // The kernel has grown it.
    pair.device.set_data_ptr(pair.device.allocator()->allocate(host.nbytes()));
    pair.device.set_nbytes(host.nbytes());
    copy_to_device(pair);
  }
  return pair.device;
}

void HostAliases::copy_to_device(StoragePair& pair) {
  pair.synced_data = pair.host.data();
  if (dummy_value_) return;
  operands_.add_result(pair.device);
  // The caching allocator hands out blocks that queued work still uses, and another thread may have
  // queued work since this call began.
  stream_.synchronize();
  void* const data = host_address(pair.device.mutable_data());
  const BusyGuard busy(device_.index());
  copy_bytes(data, pair.synced_data, pair.host.nbytes());
}

void HostAliases::add(TensorPair pair) {
  indices_[pair.device.unsafeGetTensorImpl()] = tensors_.size();
  indices_[pair.host.unsafeGetTensorImpl()] = tensors_.size();
  tensors_.push_back(std::move(pair));
}

HostAliases::StoragePair& HostAliases::add(StoragePair pair) {
  indices_[pair.device.unsafeGetStorageImpl()] = storages_.size();
  indices_[pair.host.unsafeGetStorageImpl()] = storages_.size();
  return storages_.emplace_back(std::move(pair));
}

}  // namespace softwarp::bridge
