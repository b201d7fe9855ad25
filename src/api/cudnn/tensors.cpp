// Tensor and filter descriptors.

#include "api/cudnn/tensors.h"

#include <array>
#include <climits>
#include <vector>

namespace softwarp::api::cudnn {
namespace {

// No card holds more, and products of sizes and strides below it cannot overflow.
constexpr double kMaxElements = 0x1p44;

std::vector<int64_t> to_dimensions(int count, const int* values) {
  require(values != nullptr, "the array of sizes or of strides is null");
  require(count > 0, "the number of dimensions is {}, but must be positive", count);
  require_supported(count >= 3 && count <= CUDNN_DIM_MAX,
                    "a tensor has from 3 to {} dimensions, not {}", CUDNN_DIM_MAX, count);
  return {values, values + count};
}

Layout packed(cudnnDataType_t type, cudnnTensorFormat_t format, int rank, const int* sizes) {
  require_in_range("the format", format, CUDNN_TENSOR_NCHW_VECT_C);
  require_supported(
      format != CUDNN_TENSOR_NCHW_VECT_C,
      "the vectorised format is not supported; use CUDNN_TENSOR_NCHW or CUDNN_TENSOR_NHWC");
  const std::vector<int64_t> all = to_dimensions(rank, sizes);
  Layout layout = Layout::of(type, all, std::vector<int64_t>(rank, 1));
  Tensor order{.rank = rank};
  order.stride.fill(2);
  if (format == CUDNN_TENSOR_NHWC) order.stride[1] = 1;
  layout.shape = layout.shape.packed_like(order, nullptr, layout.shape.type);
  return layout;
}

size_t bytes_of(const Layout& layout) {
  const Tensor tensor = layout.tensor("the tensor");
  int64_t span = 1;
  for (int d = 0; d < tensor.rank; ++d) span += (tensor.size[d] - 1) * tensor.stride[d];
  return tensor.count() == 0 ? 0 : span * size_of(tensor.type);
}

void store_optional_four(const Layout& layout, const dnn::Extents& values,
                         std::array<int*, 4> results) {
  require(layout.shape.rank == 4, "the descriptor has {} dimensions, not 4", layout.shape.rank);
  for (size_t d = 0; d < results.size(); ++d) store_optional(results[d], values[d]);
}

template <class Value>
Tensor shape_from(const void* descriptor, std::string_view name) {
  const auto* const found = dynamic_cast<LegacyDescriptor<Value>*>(find_object(descriptor));
  require(found != nullptr && found->is_set,
          "the descriptor of {} is null, of another kind, not set, or has been destroyed", name);
  return found->value.tensor(name);
}

}  // namespace

Layout Layout::of(cudnnDataType_t type, std::span<const int64_t> sizes,
                  std::span<const int64_t> strides) {
  require_in_range("the data type", type, CUDNN_DATA_FP8_E5M3);
  require(!sizes.empty() && sizes.size() <= CUDNN_DIM_MAX && strides.size() == sizes.size(),
          "a tensor has up to {} sizes and as many strides, not {} and {}", CUDNN_DIM_MAX,
          sizes.size(), strides.size());
  Layout layout{type, {.rank = static_cast<int>(sizes.size())}};
  const bool empty = std::ranges::count(sizes, 0) > 0;
  double elements = 1;
  double span = 0;
  for (size_t d = 0; d < sizes.size(); ++d) {
    require(sizes[d] >= 0, "the size of dimension {} is {}, but must not be negative", d, sizes[d]);
    require(strides[d] > 0 || (strides[d] == 0 && (empty || sizes[d] == 1)),
            "the stride of dimension {} is {}, but must be positive", d, strides[d]);
    layout.shape.size[d] = sizes[d];
    layout.shape.stride[d] = strides[d];
    elements *= std::max<int64_t>(sizes[d], 1);
    span = std::max(span, static_cast<double>(strides[d]) * sizes[d]);
  }
  require_supported(std::max(elements, span) <= kMaxElements,
                    "a tensor may span at most 2^44 elements");
  return layout;
}

Tensor Layout::tensor(std::string_view name) const {
  Tensor typed = shape;
  typed.type = to_type(type, name);
  return typed;
}

hostmath::Type to_type(cudnnDataType_t type, std::string_view name) {
  switch (type) {
    case CUDNN_DATA_HALF: return hostmath::Type::F16;
    case CUDNN_DATA_BFLOAT16: return hostmath::Type::BF16;
    case CUDNN_DATA_FLOAT: return hostmath::Type::F32;
    case CUDNN_DATA_DOUBLE: return hostmath::Type::F64;
    default:
      throw Error(Status::NotSupported,
                  "the data type of {}, {}, is not supported; use half, bfloat16, float or double",
                  name, static_cast<int>(type));
  }
}

Tensor shape_of(cudnnTensorDescriptor_t descriptor, std::string_view name) {
  return shape_from<Layout>(descriptor, name);
}

Tensor shape_of(cudnnFilterDescriptor_t descriptor, std::string_view name) {
  return shape_from<Filter>(descriptor, name);
}

cudnnStatus_t store_sizes(const Tensor& tensor, int rank, int* sizes) {
  require(rank == tensor.rank, "the output has {} dimensions, not {}", tensor.rank, rank);
  require_supported(std::ranges::max(tensor.size) <= INT_MAX,
                    "the output is {}, which overflows int", sizes_of(tensor));
  store_optional_array(&out(sizes, "the array for the output's sizes"), tensor.size, rank);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t store_sizes(const Tensor& tensor, std::array<int*, 4> sizes) {
  std::array<int, 4> values{};
  store_sizes(tensor, 4, values.data());
  for (size_t d = 0; d < sizes.size(); ++d)
    out(sizes[d], "the pointer for an output size") = values[d];
  return CUDNN_STATUS_SUCCESS;
}

std::string sizes_of(const Tensor& tensor) {
  std::string text;
  for (int d = 0; d < tensor.rank; ++d)
    text += (d > 0 ? " x " : "") + std::to_string(tensor.size[d]);
  return text;
}

void require_shape(std::string_view name, const Tensor& tensor, const Tensor& wanted) {
  if (tensor.has_shape_of(wanted)) return;
  throw Error(Status::InvalidValue, "{} is {}, but must be {}", name, sizes_of(tensor),
              sizes_of(wanted));
}

void require_like(std::string_view name, const Tensor& tensor, const Tensor& wanted) {
  require_shape(name, tensor, wanted);
  require(tensor.type == wanted.type, "the data type of {} does not match the others", name);
}

void require_broadcast(std::string_view name, const Tensor& tensor, const Tensor& wanted) {
  if (tensor.broadcasts_to(wanted)) return;
  throw Error(Status::InvalidValue, "{} is {}, which does not broadcast to {}", name,
              sizes_of(tensor), sizes_of(wanted));
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* descriptor) {
  return create<Layout>(descriptor);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t descriptor) {
  return destroy<Layout>(descriptor);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type,
                                         int rank, const int* sizes, const int* strides) {
  return assign(descriptor,
                Layout::of(type, to_dimensions(rank, sizes), to_dimensions(rank, strides)));
}

cudnnStatus_t cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t descriptor,
                                           cudnnTensorFormat_t format, cudnnDataType_t type,
                                           int rank, const int* sizes) {
  return assign(descriptor, packed(type, format, rank, sizes));
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t descriptor,
                                         cudnnTensorFormat_t format, cudnnDataType_t type, int n,
                                         int c, int h, int w) {
  return assign(descriptor, packed(type, format, 4, std::array{n, c, h, w}.data()));
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type,
                                           int n, int c, int h, int w, int n_stride, int c_stride,
                                           int h_stride, int w_stride) {
  using Four = std::array<int64_t, 4>;
  return assign(descriptor,
                Layout::of(type, Four{n, c, h, w}, Four{n_stride, c_stride, h_stride, w_stride}));
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, int requested,
                                         cudnnDataType_t* type, int* rank, int* sizes,
                                         int* strides) {
  const Layout& layout = settings_of<Layout>(descriptor);
  require(requested >= 0, "the requested number of dimensions is negative ({})", requested);
  store_optional(type, layout.type);
  store_optional(rank, layout.shape.rank);
  store_optional_array(sizes, layout.shape.size, std::min(requested, layout.shape.rank));
  store_optional_array(strides, layout.shape.stride, std::min(requested, layout.shape.rank));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t* type,
                                         int* n, int* c, int* h, int* w, int* n_stride,
                                         int* c_stride, int* h_stride, int* w_stride) {
  const auto& layout = value_of<Layout>(descriptor, "the descriptor");
  store_optional_four(layout, layout.shape.size, {n, c, h, w});
  store_optional_four(layout, layout.shape.stride, {n_stride, c_stride, h_stride, w_stride});
  store_optional(type, layout.type);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t descriptor, size_t* size) {
  out(size, "size") = bytes_of(value_of<Layout>(descriptor, "the descriptor"));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* descriptor) {
  return create<Filter>(descriptor);
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t descriptor) {
  return destroy<Filter>(descriptor);
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int* sizes) {
  return assign(descriptor, Filter{packed(type, format, rank, sizes), format});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return assign(descriptor, Filter{packed(type, format, 4, std::array{k, c, h, w}.data()), format});
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, int requested,
                                         cudnnDataType_t* type, cudnnTensorFormat_t* format,
                                         int* rank, int* sizes) {
  const auto& filter = value_of<Filter>(descriptor, "the descriptor");
  require(requested >= 0, "the requested number of dimensions is negative ({})", requested);
  store_optional(type, filter.type);
  store_optional(format, filter.format);
  store_optional(rank, filter.shape.rank);
  store_optional_array(sizes, filter.shape.size, std::min(requested, filter.shape.rank));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t* type,
                                         cudnnTensorFormat_t* format, int* k, int* c, int* h,
                                         int* w) {
  const auto& filter = value_of<Filter>(descriptor, "the descriptor");
  store_optional_four(filter, filter.shape.size, {k, c, h, w});
  store_optional(type, filter.type);
  store_optional(format, filter.format);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t descriptor, size_t* size) {
  out(size, "size") = bytes_of(value_of<Filter>(descriptor, "the descriptor"));
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cudnn
