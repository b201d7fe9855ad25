#pragma once

// Presents CUDA tensors to a CPU kernel as CPU tensors over the same memory.

#include <c10/util/flat_hash_map.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "checking/operands.h"
#include "common/operator.h"
#include "common/stream.h"

namespace softwarp::bridge {

/// Whether a CPU kernel's argument is the alias of a CUDA tensor, and not the caller's own CPU
/// scalar.
bool is_host_alias(const at::Tensor& tensor);

/// The CPU aliases of one call's CUDA tensors. Two aliases share a storage, or are the same tensor,
/// exactly when their originals do or are. Quantized tensors are copied instead.
class HostAliases {
 public:
  /// New results go to `device`, whose current stream is `stream`. With a `dummy_value`, the CPU
  /// tensors get memory of their own, filled with that value, and only shapes are written back.
  HostAliases(c10::Device device, Stream stream, std::optional<int> dummy_value = std::nullopt)
      : device_(device), stream_(stream), dummy_value_(dummy_value) {}

  /// The arguments as the CPU kernel needs them.
  Values to_host(const Operator& op, Arguments arguments);
  c10::IValue to_host(const c10::IValue& value, bool written);

  /// Gives the written arguments the shapes that their aliases now have, and turns the CPU kernel's
  /// results into CUDA tensors.
  void to_device(Values& results);
  /// It adds the device memory that it fills with results.
  [[nodiscard]] OperandList& operands() { return operands_; }

 private:
  struct TensorPair {
    at::Tensor device;
    at::Tensor host;
    bool written = false;
  };
  struct StoragePair {
    c10::Storage device;
    c10::Storage host;
    const void* synced_data =
        nullptr;  ///< The host's data pointer when the two last held the same data.
  };

  at::Tensor host_tensor(const at::Tensor& tensor, bool written);
  c10::Storage host_storage(const at::Tensor& tensor, bool written);
  at::Tensor device_tensor(const at::Tensor& host);
  at::Tensor device_components(const at::Tensor& composite);
  c10::Storage device_storage(const c10::Storage& host);
  void write_back(const TensorPair& pair);
  void copy_to_device(StoragePair& pair);
  void add(TensorPair pair);
  StoragePair& add(StoragePair pair);

  c10::Device device_;
  Stream stream_;
  std::optional<int> dummy_value_;
  OperandList operands_;
  std::vector<TensorPair> tensors_;
  std::vector<StoragePair> storages_;
  /// Maps the TensorImpl or StorageImpl of either side of a pair to its index in the vectors above.
  ska::flat_hash_map<const void*, size_t> indices_;
};

}  // namespace softwarp::bridge
