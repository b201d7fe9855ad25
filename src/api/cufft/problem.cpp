#include <bit>

#include "api/cufft/plan.h"
#include "api/entry/status_codes.h"
#include "support/refusal.h"

namespace softwarp::api::cufft {
namespace {

using hostmath::Type;

constexpr Status kInvalidType = own_status(CUFFT_INVALID_TYPE);
constexpr Status kInvalidSize = own_status(CUFFT_INVALID_SIZE);
constexpr double kMaxElements = 0x1p48;

struct Element {
  Type type;
  int64_t components;
};

Element element_of(cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return {Type::F16, 1};
    case CUDA_C_16F: return {Type::F16, 2};
    case CUDA_R_16BF: return {Type::BF16, 1};
    case CUDA_C_16BF: return {Type::BF16, 2};
    case CUDA_R_32F: return {Type::F32, 1};
    case CUDA_C_32F: return {Type::F32, 2};
    case CUDA_R_64F: return {Type::F64, 1};
    case CUDA_C_64F: return {Type::F64, 2};
    default:
      throw Error(kInvalidType, "invalid data type {} for a transform", static_cast<int>(type));
  }
}

/// The number of input or output elements along a dimension. The complex side of a real transform
/// keeps only n / 2 + 1 in the last one.
int64_t extent(const Problem& problem, bool is_output, int dimension) {
  const bool other_side_is_real =
      element_of(is_output ? problem.input : problem.output).components == 1;
  const int64_t length = problem.lengths[dimension];
  return other_side_is_real && dimension == problem.rank - 1 ? length / 2 + 1 : length;
}

void check_layout(const Problem& problem, bool is_output) {
  const Layout& layout = (*problem.layouts)[is_output];
  const char* const side = is_output ? "output" : "input";
  if (layout.stride < 1 || layout.distance < 0) {
    throw Error(Status::InvalidValue,
                "the {}'s stride is {} and its distance {}; they must be positive", side,
                layout.stride, layout.distance);
  }
  auto span = static_cast<double>(layout.stride);
  // The outermost embedding does not affect addresses.
  for (int d = 1; d < problem.rank; ++d) {
    if (layout.embedding[d] < extent(problem, is_output, d)) {
      throw Error(kInvalidSize, "the {} has {} elements along dimension {}, but is embedded in {}",
                  side, extent(problem, is_output, d), d, layout.embedding[d]);
    }
    span *= static_cast<double>(layout.embedding[d]);
  }
  if (span > kMaxElements || static_cast<double>(layout.distance) > kMaxElements) {
    throw Error(kInvalidSize, "the {}'s strides or distance exceed 2^48 elements", side);
  }
}

hostmath::dnn::Tensor tensor_at(const Problem& problem, bool is_output, void* data, bool in_place) {
  const auto [type, components] = element_of(is_output ? problem.output : problem.input);
  const int rank = problem.rank;
  Layout layout;
  if (problem.layouts) {
    layout = (*problem.layouts)[is_output];
  } else {
    for (int d = 0; d < rank; ++d) layout.embedding[d] = extent(problem, is_output, d);
    if (components == 1 && in_place)
      layout.embedding[rank - 1] = 2 * extent(problem, !is_output, rank - 1);
    layout.distance = 1;
    for (int d = 0; d < rank; ++d) layout.distance *= layout.embedding[d];
  }
  hostmath::dnn::Tensor side{static_cast<std::byte*>(data), type, rank + 2};
  side.size[0] = problem.batch;
  side.stride[0] = layout.distance * components;
  side.size[rank + 1] = components;
  side.stride[rank + 1] = 1;
  for (int d = rank; d >= 1; --d) {
    side.size[d] = extent(problem, is_output, d - 1);
    side.stride[d] =
        d == rank ? layout.stride * components : side.stride[d + 1] * layout.embedding[d];
  }
  return side;
}

}  // namespace

std::array<cudaDataType, 2> data_types_of(cufftType type) {
  switch (type) {
    case CUFFT_R2C: return {CUDA_R_32F, CUDA_C_32F};
    case CUFFT_C2R: return {CUDA_C_32F, CUDA_R_32F};
    case CUFFT_C2C: return {CUDA_C_32F, CUDA_C_32F};
    case CUFFT_D2Z: return {CUDA_R_64F, CUDA_C_64F};
    case CUFFT_Z2D: return {CUDA_C_64F, CUDA_R_64F};
    case CUFFT_Z2Z: return {CUDA_C_64F, CUDA_C_64F};
  }
  throw Error(kInvalidType, "invalid transform type {:#x}", static_cast<int>(type));
}

void Problem::check(unsigned sm) const {
  const Element in = element_of(input);
  const Element out = element_of(output);
  if (in.type != out.type || in.components + out.components == 2) {
    throw Error(kInvalidType,
                "the input and the output must have one precision, and not both be real");
  }
  const bool narrow = size_of(in.type) == 2;
  if (narrow && sm < (in.type == Type::F16 ? 53 : 80)) {
    throw Error(Status::NoKernelImage, "this card has no transforms in {}",
                in.type == Type::F16 ? "fp16" : "bf16");
  }
  if (batch < 1) throw Error(kInvalidSize, "the batch is {}, but must be positive", batch);
  auto elements = static_cast<double>(batch);
  for (int d = 0; d < rank; ++d) {
    if (lengths[d] < 1)
      throw Error(kInvalidSize, "a length is {}, but must be positive", lengths[d]);
    if (narrow && !std::has_single_bit(static_cast<uint64_t>(lengths[d]))) {
      throw CardLimit(Status::NotSupported, "a length is {}, but in 16 bits must be a power of two",
                      lengths[d]);
    }
    elements *= static_cast<double>(lengths[d]);
  }
  if (elements > kMaxElements)
    throw Error(kInvalidSize, "the batch has {} elements; the limit is 2^48", elements);
  if (!layouts) return;
  check_layout(*this, false);
  check_layout(*this, true);
}

hostmath::fft::Transform Problem::bind(void* in, void* out, bool forward) const {
  return {tensor_at(*this, false, in, in == out), tensor_at(*this, true, out, in == out), forward};
}

}  // namespace softwarp::api::cufft
