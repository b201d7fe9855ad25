// The connectionist temporal classification (CTC) loss. No call needs a workspace: scratch memory
// comes from the host.

#include "hostmath/dnn/ctc.h"

#include <climits>
#include <numeric>
#include <vector>

#include "api/cudnn/call.h"
#include "support/device_address.h"

namespace softwarp::api::cudnn {
namespace {

using Integers = std::span<const int32_t>;

struct CtcSettings {
  cudnnDataType_t precision;
  cudnnLossNormalizationMode_t normalization;
  // What happens to the gradients of a sample that is too short for its labels. The older calls
  // pass it as a cudnnNanPropagation_t, with the same numbers.
  cudnnCTCGradMode_t gradient_mode;
  int max_label_length;

  static const CtcSettings& of(cudnnCTCLossDescriptor_t descriptor) {
    return value_of<CtcSettings>(descriptor, "the CTC descriptor");
  }
};

cudnnStatus_t set(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t precision,
                  cudnnLossNormalizationMode_t normalization, int gradient_mode,
                  int max_label_length) {
  require_in_range("the normalization", normalization, CUDNN_LOSS_NORMALIZATION_SOFTMAX);
  require_in_range("the gradient mode", gradient_mode, CUDNN_CTC_SKIP_OOB_GRADIENTS);
  require(max_label_length >= 0, "maxLabelLength is negative ({})", max_label_length);
  to_type(precision, "the computation");
  return assign(descriptor,
                CtcSettings{precision, normalization,
                            static_cast<cudnnCTCGradMode_t>(gradient_mode), max_label_length});
}

cudnnStatus_t get(cudnnCTCLossDescriptor_t descriptor, cudnnDataType_t* precision,
                  cudnnLossNormalizationMode_t* normalization, auto* gradient_mode,
                  int* max_label_length) {
  const CtcSettings& settings = CtcSettings::of(descriptor);
  store_optional(precision, settings.precision);
  store_optional(normalization, settings.normalization);
  store_optional(gradient_mode, settings.gradient_mode);
  store_optional(max_label_length, settings.max_label_length);
  return CUDNN_STATUS_SUCCESS;
}

Tensor check_scores(cudnnCTCLossDescriptor_t descriptor, cudnnCTCLossAlgo_t algorithm,
                    cudnnTensorDescriptor_t scores_descriptor) {
  require_in_range("the algorithm", algorithm, CUDNN_CTC_LOSS_ALGO_NON_DETERMINISTIC);
  const Tensor scores = shape_of(scores_descriptor, "probs");
  require(scores.rank == 3 && scores.size[2] > 0, "probs is {}, but must be time x batch x classes",
          sizes_of(scores));
  require_supported(
      to_type(CtcSettings::of(descriptor).precision, "the computation") == scores.type &&
          scores.type == accumulator_type(scores.type),
      "probs and the computation must both be float, or both double");
  return scores;
}

dnn::Ctc bind_loss(const Call& call, cudnnCTCLossDescriptor_t descriptor,
                   cudnnCTCLossAlgo_t algorithm, cudnnTensorDescriptor_t scores_descriptor,
                   const void* scores, void* costs, cudnnTensorDescriptor_t gradients_descriptor,
                   void* gradients) {
  const Tensor shape = check_scores(descriptor, algorithm, scores_descriptor);
  const CtcSettings& settings = CtcSettings::of(descriptor);
  dnn::Ctc ctc{
      call.bind("probs", shape, scores, Use::Read),
      call.bind("costs", Tensor::of(nullptr, shape.type, {shape.size[1]}), costs, Use::Write),
      {},
      settings.normalization == CUDNN_LOSS_NORMALIZATION_SOFTMAX,
      settings.gradient_mode == CUDNN_CTC_ZERO_OOB_GRADIENTS};
  if (gradients == nullptr) return ctc;
  ctc.gradients = call.output("gradients", gradients_descriptor, gradients);
  require_like("gradients", ctc.gradients, shape);
  return ctc;
}

/// Checks values on the host during the call, or on the device as the work runs.
struct RangeChecker {
  Status failure;
  const char* prefix;

  int64_t sum(const char* name, Integers values, int64_t least, int64_t most) const {
    for (const int32_t value : values) {
      if (value >= least && value <= most) continue;
      throw Error(failure, "{}{} is {}, but must be from {} to {}", prefix, name, value, least,
                  most);
    }
    return std::accumulate(values.begin(), values.end(), int64_t{0});
  }

  /// Returns the number of labels.
  [[nodiscard]] size_t check_lengths(const dnn::Ctc& ctc, Integers of_labels, Integers of_inputs,
                                     int max_label_length) const {
    sum("an input's length", of_inputs, 0, ctc.scores.size[0]);
    return sum("a label's length", of_labels, 0, max_label_length);
  }

  void check_labels(const dnn::Ctc& ctc, Integers labels) const {
    sum("a label", labels, 1, ctc.scores.size[2] - 1);
  }
};

}  // namespace

cudnnStatus_t cudnnCreateCTCLossDescriptor(cudnnCTCLossDescriptor_t* descriptor) {
  return create<CtcSettings>(descriptor);
}

cudnnStatus_t cudnnDestroyCTCLossDescriptor(cudnnCTCLossDescriptor_t descriptor) {
  return destroy<CtcSettings>(descriptor);
}

cudnnStatus_t cudnnSetCTCLossDescriptor(cudnnCTCLossDescriptor_t descriptor,
                                        cudnnDataType_t precision) {
  return set(descriptor, precision, CUDNN_LOSS_NORMALIZATION_NONE, 0, INT_MAX);
}

cudnnStatus_t cudnnSetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t descriptor,
                                          cudnnDataType_t precision,
                                          cudnnLossNormalizationMode_t normalization,
                                          cudnnNanPropagation_t gradient_mode) {
  return set(descriptor, precision, normalization, gradient_mode, INT_MAX);
}

cudnnStatus_t cudnnSetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t descriptor,
                                           cudnnDataType_t precision,
                                           cudnnLossNormalizationMode_t normalization,
                                           cudnnNanPropagation_t gradient_mode,
                                           int max_label_length) {
  return set(descriptor, precision, normalization, gradient_mode, max_label_length);
}

cudnnStatus_t cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t descriptor,
                                           cudnnDataType_t precision,
                                           cudnnLossNormalizationMode_t normalization,
                                           cudnnCTCGradMode_t gradient_mode, int max_label_length) {
  return set(descriptor, precision, normalization, gradient_mode, max_label_length);
}

cudnnStatus_t cudnnGetCTCLossDescriptor(cudnnCTCLossDescriptor_t descriptor,
                                        cudnnDataType_t* precision) {
  out(precision, "compType") = CtcSettings::of(descriptor).precision;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t descriptor,
                                          cudnnDataType_t* precision,
                                          cudnnLossNormalizationMode_t* normalization,
                                          cudnnNanPropagation_t* gradient_mode) {
  return get(descriptor, precision, normalization, gradient_mode, nullptr);
}

cudnnStatus_t cudnnGetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t descriptor,
                                           cudnnDataType_t* precision,
                                           cudnnLossNormalizationMode_t* normalization,
                                           cudnnNanPropagation_t* gradient_mode,
                                           int* max_label_length) {
  return get(descriptor, precision, normalization, gradient_mode, max_label_length);
}

cudnnStatus_t cudnnGetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t descriptor,
                                           cudnnDataType_t* precision,
                                           cudnnLossNormalizationMode_t* normalization,
                                           cudnnCTCGradMode_t* gradient_mode,
                                           int* max_label_length) {
  return get(descriptor, precision, normalization, gradient_mode, max_label_length);
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
                                              cudnnCTCLossDescriptor_t descriptor,
                                              cudnnTensorDescriptor_t scores,
                                              cudnnTensorDescriptor_t /*gradients*/, size_t* size) {
  to_handle(handle);
  check_scores(descriptor, algorithm, scores);
  out(size, "sizeInBytes") = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle, cudnnTensorDescriptor_t scores,
                                           cudnnTensorDescriptor_t gradients, const int* /*labels*/,
                                           const int* /*label_lengths*/,
                                           const int* /*input_lengths*/,
                                           cudnnCTCLossAlgo_t algorithm,
                                           cudnnCTCLossDescriptor_t descriptor, size_t* size) {
  return cudnn::cudnnGetCTCLossWorkspaceSize_v8(handle, algorithm, descriptor, scores, gradients,
                                                size);
}

cudnnStatus_t cudnnCTCLoss(cudnnHandle_t handle, cudnnTensorDescriptor_t scores_descriptor,
                           const void* scores, const int* labels, const int* label_lengths,
                           const int* input_lengths, void* costs,
                           cudnnTensorDescriptor_t gradients_descriptor, void* gradients,
                           cudnnCTCLossAlgo_t algorithm, cudnnCTCLossDescriptor_t descriptor,
                           void* /*workspace*/, size_t /*workspace_size*/) {
  const Call call(handle);
  const dnn::Ctc ctc = bind_loss(call, descriptor, algorithm, scores_descriptor, scores, costs,
                                 gradients_descriptor, gradients);
  const auto copy = [&](const char* name, const int* values, size_t count) {
    if (count > 0) call.bounds().check_on_host(name, values);
    return std::vector<int32_t>(values, values + count);
  };
  const RangeChecker ranges{Status::InvalidValue, ""};
  const auto of_labels = copy("the array of label lengths", label_lengths, ctc.costs.count());
  const auto of_inputs = copy("the array of input lengths", input_lengths, ctc.costs.count());
  const auto all =
      copy("the array of labels", labels, ranges.check_lengths(ctc, of_labels, of_inputs, INT_MAX));
  ranges.check_labels(ctc, all);
  return call.submit("cudnnCTCLoss", [=] { dnn::ctc_loss(ctc, all, of_labels, of_inputs); });
}

cudnnStatus_t cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algorithm,
                              cudnnCTCLossDescriptor_t descriptor,
                              cudnnTensorDescriptor_t scores_descriptor, const void* scores,
                              const int* labels, const int* label_lengths, const int* input_lengths,
                              void* costs, cudnnTensorDescriptor_t gradients_descriptor,
                              void* gradients, size_t /*workspace_size*/, void* /*workspace*/) {
  const Call call(handle);
  const dnn::Ctc ctc = bind_loss(call, descriptor, algorithm, scores_descriptor, scores, costs,
                                 gradients_descriptor, gradients);
  const int64_t batch = ctc.costs.count();
  call.bounds().check("the array of label lengths", label_lengths, sizeof(int), batch, Use::Read);
  call.bounds().check("the array of input lengths", input_lengths, sizeof(int), batch, Use::Read);
  if (labels != nullptr)
    call.bounds().check("the array of labels", labels, sizeof(int), 1, Use::Read);
  const int max_label_length = CtcSettings::of(descriptor).max_label_length;
  return call.submit("cudnnCTCLoss_v8", [=, context = &call.stream().context()] {
    const RangeChecker ranges{Status::IllegalAddress, "cudnnCTCLoss_v8: "};
    const Integers of_labels(host_address(label_lengths), batch);
    const Integers of_inputs(host_address(input_lengths), batch);
    const Integers all(host_address(labels),
                       ranges.check_lengths(ctc, of_labels, of_inputs, max_label_length));
    Bounds(*context, Status::IllegalAddress)
        .check("cudnnCTCLoss_v8: the array of labels", labels, sizeof(int), std::ssize(all),
               Use::Read);
    ranges.check_labels(ctc, all);
    dnn::ctc_loss(ctc, all, of_labels, of_inputs);
  });
}

}  // namespace softwarp::api::cudnn
