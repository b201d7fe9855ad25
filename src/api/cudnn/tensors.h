#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "api/cudnn/objects.h"
#include "hostmath/dnn/tensor.h"

namespace softwarp::api::cudnn {

namespace dnn = hostmath::dnn;
using dnn::Tensor;

/// What a tensor descriptor holds.
struct Layout {
  cudnnDataType_t type;
  Tensor shape;  ///< Its sizes and strides.

  /// Throws unless the sizes and strides are in range.
  static Layout of(cudnnDataType_t type, std::span<const int64_t> sizes,
                   std::span<const int64_t> strides);

  /// A tensor without a data pointer. Throws Error(NotSupported) for a type that no layer computes
  /// on.
  [[nodiscard]] Tensor tensor(std::string_view name) const;
};

struct Filter : Layout {
  cudnnTensorFormat_t format;
};

/// Throws Error(NotSupported) unless it is half, bfloat16, float or double.
hostmath::Type to_type(cudnnDataType_t type, std::string_view name);

/// The descriptor's tensor, without a data pointer. `name` names the argument in messages.
Tensor shape_of(cudnnTensorDescriptor_t descriptor, std::string_view name);
Tensor shape_of(cudnnFilterDescriptor_t descriptor, std::string_view name);

/// Returns a tensor's sizes to the caller of a cudnnGet*OutputDim function.
cudnnStatus_t store_sizes(const Tensor& tensor, int rank, int* sizes);
cudnnStatus_t store_sizes(const Tensor& tensor, std::array<int*, 4> sizes);

/// Such as "2 x 3 x 8 x 8".
std::string sizes_of(const Tensor& tensor);

/// Throws Error(InvalidValue) unless the tensor has the sizes of `wanted`.
void require_shape(std::string_view name, const Tensor& tensor, const Tensor& wanted);
/// The same, and its type.
void require_like(std::string_view name, const Tensor& tensor, const Tensor& wanted);
/// The same, but sizes may also be 1.
void require_broadcast(std::string_view name, const Tensor& tensor, const Tensor& wanted);

}  // namespace softwarp::api::cudnn
