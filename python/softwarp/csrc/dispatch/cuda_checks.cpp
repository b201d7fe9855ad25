// The supported dtypes are those of PyTorch's op_db. The nondeterministic operators are those that
// the documentation of torch.use_deterministic_algorithms lists.

#include "dispatch/cuda_checks.h"

#include <ATen/Context.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/Reduction.h>

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <string>

#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

constexpr int64_t kMaxDimensions = 25;
constexpr int64_t kEmbeddingBagMax = 2;

/// Whether the operator's CUDA kernel accepts this CPU tensor beside CUDA ones.
bool may_be_on_cpu(const Operator& op, size_t index, const at::Tensor& tensor) {
  const c10::Argument& argument = op.schema().arguments()[index];
  if (!tensor.is_cpu() || op.writes(index)) return false;
  if (op.checks_devices && !argument.kwarg_only()) return false;
  const std::string& name = argument.name();
  return tensor.dim() == 0 || name.starts_with("cpu_") || name == "input_lengths" ||
         name == "target_lengths" || (name == "indices" && argument.type()->cast<c10::ListType>());
}

std::string_view short_name(const Call& call) {
  return call.op().base_name().substr(std::string_view("aten::").size());
}

void require_kernel(const Call& call, bool exists) {
  if (!exists) require_type(false, c10::str(short_name(call), "_cuda"), call.first().scalar_type());
}

void reject_integers(const Call& call) {
  require_kernel(call, !c10::isIntegralType(call.first().scalar_type(), true));
}

void reject_narrow_unless_promoted(const Call& call) {
  const c10::IValue& second = call.arguments()[1];
  const bool promoted = second.isTensor() && second.toTensor().dim() > 0 &&
                        second.toTensor().dtype() != call.first().dtype();
  require_kernel(call, promoted || !is_narrow(call.first().scalar_type()));
}

/// PyTorch 2.16 has the kernel, and 2.10 does not.
void check_angle(const Call& call) {
  const at::ScalarType type = call.first().scalar_type();
  require_kernel(call, SOFTWARP_TORCH_RELEASE > 210 || !is_half_or_bfloat(type));
}

void reject_narrow(const Call& call) {
  require_kernel(call, !is_narrow(call.first().scalar_type()));
}

void check_gradient_dtype(const Call& call) {
  const at::ScalarType type = call.tensor("output").scalar_type();
  TORCH_CHECK(call.first().scalar_type() == type, "expected scalar type ",
              call.first().scalar_type(), " but found ", type);
}

void reject_bfloat16(const Call& call) {
  require_kernel(call, call.first().scalar_type() != at::kBFloat16);
}

void alert_nondeterministic(const Call& call) {
  at::Context::alertNotDeterministic(c10::str(short_name(call), "_cuda"));
}

void check_parameter_dtypes(const Call& call) {
  for (const char* name : {"weight", "bias"}) {
    const at::Tensor parameter = call.tensor(name);
    TORCH_CHECK(!parameter.defined() || parameter.dtype() == call.first().dtype(),
                "expected scalar type ", call.first().scalar_type(), " but found ",
                parameter.scalar_type());
  }
}

void check_fft_sizes(const Call& call) {
  const at::Tensor& input = call.first();
  if (!is_narrow(input.scalar_type())) return;
  std::vector<int64_t> sizes;
  for (const int64_t dimension : call["dim"].toIntVector()) sizes.push_back(input.size(dimension));
  if (short_name(call) == "_fft_c2r" && !sizes.empty())
    sizes.back() = call["last_dim_size"].toInt();
  const bool half = c10::toRealValueType(input.scalar_type()) == at::kHalf;
  TORCH_CHECK(std::ranges::all_of(sizes, std::has_single_bit<uint64_t>),
              "cuFFT only supports dimensions whose sizes are powers of two when computing in ",
              half ? "half" : "bfloat16", " precision, but got a signal size of ",
              c10::IntArrayRef(sizes));
}

void check_max_dimensions(const Call& call) {
  TORCH_CHECK(call.arguments().size() == 1 || call.first().dim() < kMaxDimensions,
              "CUDA Tensors cannot have more than ", kMaxDimensions, " dimensions");
}

void check_no_overlap(const Call& call) {
  if (!call.op().writes(call.arguments().size() - 1)) return;
  const at::Tensor& out = call.arguments().back().toTensor();
  at::assert_no_internal_overlap(out);
  at::assert_no_overlap(out, call.first());
}

void check_lstsq_driver(const Call& call) {
  const c10::IValue& driver = call["driver"];
  TORCH_CHECK(driver.isNone() || driver.toStringRef() == "gels",
              "torch.linalg.lstsq: `driver` other than `gels` is not supported on CUDA");
}

void check_svd_driver(const Call& call) {
  if (call["driver"].isNone()) return;
  const std::string& driver = call["driver"].toStringRef();
  TORCH_CHECK(driver == "gesvd" || driver == "gesvdj" || driver == "gesvda",
              "torch.linalg.svd: unknown svd driver ", driver);
}

void check_histc(const Call& call) {
  reject_narrow_unless_promoted(call);
  if (call.first().is_floating_point()) alert_nondeterministic(call);
}

void check_bincount(const Call& call) {
  if (call.tensor("weights").defined()) alert_nondeterministic(call);
}

void check_nll_loss2d(const Call& call) {
  if (call["reduction"].toInt() != at::Reduction::None) alert_nondeterministic(call);
}

void check_embedding_bag(const Call& call) {
  if (call["mode"].toInt() != kEmbeddingBagMax) return;
  reject_bfloat16(call);
  alert_nondeterministic(call);
}

void check_scatter_reduce(const Call& call) {
  const std::string& reduction = call["reduce"].toStringRef();
  require_kernel(call, reduction == "sum" || call.first().scalar_type() != at::kBool);
  if (reduction == "prod") alert_nondeterministic(call);
}

}  // namespace

c10::Device common_device(const Call& call) {
  const Operator& op = call.op();
  const Arguments arguments = call.arguments();
  std::optional<c10::Device> card;
  for (const c10::IValue& value : arguments) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (!card && tensor.is_cuda()) card = tensor.device();
    });
    if (!card && value.isDevice()) {
      at::globalContext().lazyInitDevice(c10::kCUDA);
      card = value.toDevice();
    }
  }
  TORCH_CHECK(card.has_value(), "softwarp: ", op.name(), " was called with no CUDA tensor");
  for (size_t i = 0; i < arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      if (tensor.device() == *card || may_be_on_cpu(op, i, tensor)) return;
      TORCH_CHECK(op.base_name() != "aten::masked_fill" || i != 0,
                  "masked_fill_: Expected inputs to be on same device");
      TORCH_CHECK(!op.checks_devices, "Expected all tensors to be on the same device, but got ",
                  op.schema().arguments()[i].name(), " is on ", tensor.device(),
                  ", different from other tensors on ", *card,
                  " (when checking argument in method ", op.name(), ")");
      TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two ",
                  "devices, ", *card, " and ", tensor.device(), "!");
    });
  }
  return *card;
}

CudaCheck find_cuda_check(std::string_view base_name) {
  static const std::map<std::string_view, CudaCheck> checks = {
      {"aten::_convolution", reject_integers},
      {"aten::avg_pool2d", reject_integers},
      {"aten::avg_pool3d", reject_integers},
      {"aten::max_pool2d_with_indices", reject_integers},
      {"aten::max_pool3d_with_indices", reject_integers},
      {"aten::upsample_bilinear2d", reject_integers},
      {"aten::upsample_bicubic2d", reject_integers},
      {"aten::_upsample_bilinear2d_aa", reject_integers},
      {"aten::_upsample_bicubic2d_aa", reject_integers},
      {"aten::angle", check_angle},
      {"aten::igamma", reject_narrow_unless_promoted},
      {"aten::igammac", reject_narrow_unless_promoted},
      {"aten::_cdist_forward", reject_narrow},
      {"aten::_cdist_backward", reject_narrow},
      {"aten::_pdist_forward", reject_narrow},
      {"aten::_pdist_backward", reject_narrow},
      {"aten::_embedding_bag_per_sample_weights_backward", reject_bfloat16},
      {"aten::_softmax_backward_data", check_gradient_dtype},
      {"aten::_log_softmax_backward_data", check_gradient_dtype},
      {"aten::native_layer_norm", check_parameter_dtypes},
      {"aten::native_group_norm", check_parameter_dtypes},
      {"aten::_fft_c2c", check_fft_sizes},
      {"aten::_fft_c2r", check_fft_sizes},
      {"aten::_fft_r2c", check_fft_sizes},
      {"aten::median", check_max_dimensions},
      {"aten::nanmedian", check_max_dimensions},
      {"aten::index_select", check_no_overlap},
      {"aten::linalg_lstsq", check_lstsq_driver},
      {"aten::_linalg_svd", check_svd_driver},

      {"aten::histc", check_histc},
      {"aten::bincount", check_bincount},
      {"aten::nll_loss2d_forward", check_nll_loss2d},
      {"aten::_embedding_bag_backward", check_embedding_bag},
      {"aten::_embedding_bag_dense_backward", check_embedding_bag},
      {"aten::scatter_reduce", check_scatter_reduce},
      {"aten::put", alert_nondeterministic},
      {"aten::avg_pool3d_backward", alert_nondeterministic},
      {"aten::_adaptive_avg_pool2d_backward", alert_nondeterministic},
      {"aten::_adaptive_avg_pool3d_backward", alert_nondeterministic},
      {"aten::adaptive_max_pool2d_backward", alert_nondeterministic},
      {"aten::fractional_max_pool2d_backward", alert_nondeterministic},
      {"aten::fractional_max_pool3d_backward", alert_nondeterministic},
      {"aten::upsample_linear1d_backward", alert_nondeterministic},
      {"aten::upsample_bicubic2d_backward", alert_nondeterministic},
      {"aten::upsample_trilinear3d_backward", alert_nondeterministic},
      {"aten::reflection_pad1d_backward", alert_nondeterministic},
      {"aten::reflection_pad3d_backward", alert_nondeterministic},
      {"aten::grid_sampler_2d_backward", alert_nondeterministic},
      {"aten::grid_sampler_3d_backward", alert_nondeterministic},
  };
  const auto found = checks.find(base_name);
  return found == checks.end() ? nullptr : found->second;
}

}  // namespace softwarp::bridge
