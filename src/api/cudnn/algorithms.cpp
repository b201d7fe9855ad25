// Choosing a convolution's algorithm. Those that cuDNN names differ here only in rounding.

#include <array>
#include <chrono>
#include <optional>
#include <vector>

#include "api/cudnn/convolution.h"
#include "device/base/dry_run.h"

namespace softwarp::api::cudnn {
namespace {

using dnn::Pass;
using Data = std::array<const void*, 3>;

/// Times one convolution, in milliseconds. Without data from the caller, it convolves zeros on the
/// host.
float measure(const Call& call, const ConvolutionArguments& arguments, std::optional<Data> data) {
  dnn::Convolution c =
      data ? arguments.bind(call, 0, (*data)[0], (*data)[1], (*data)[2]) : arguments.check();
  if (device::dry_run()) return 0;
  dnn::prepare_convolutions();
  std::vector<std::vector<std::byte>> zeros;
  for (Tensor* each : {&c.x, &c.w, &c.y}) {
    if (data) break;
    std::byte* const memory = zeros.emplace_back(each->count() * size_of(each->type)).data();
    *each = each->packed_like(*each, memory, each->type);
  }
  std::chrono::duration<float, std::milli> time{};
  call.stream().run("cudnnFindConvolutionAlgorithm", [&] {
    const auto start = std::chrono::steady_clock::now();
    dnn::convolve(c, {c.result()});
    time = std::chrono::steady_clock::now() - start;
  });
  return time.count();
}

template <class Performance>
struct Ranking {
  int requested;
  int* returned;
  Performance* results;

  /// Reports a time of -1, as cuDNN's heuristics do.
  cudnnStatus_t heuristic(cudnnHandle_t handle, const ConvolutionArguments& arguments) const {
    return list(handle, arguments, [](const Call&) { return -1.0F; });
  }

  cudnnStatus_t find(cudnnHandle_t handle, const ConvolutionArguments& arguments,
                     std::optional<Data> data = {}) const {
    return list(handle, arguments,
                [&](const Call& call) { return measure(call, arguments, data); });
  }

  cudnnStatus_t list(cudnnHandle_t handle, const ConvolutionArguments& arguments,
                     const auto& time_of) const {
    const Call call(handle);
    call.check_type(arguments.check().x.type);
    require(requested > 0, "requestedAlgoCount must be positive, not {}", requested);
    require_non_null(returned, "returnedAlgoCount");
    require_non_null(results, "perfResults");
    const float time = time_of(call);
    const int count = ConvolutionArguments::algorithms(arguments.pass);
    *returned = std::min(requested, count);
    for (int i = 0; i < *returned; ++i) {
      // Algorithm 1 comes first: in every pass, it is deterministic and uses tensor cores on a
      // card.
      results[i] = {static_cast<decltype(Performance::algo)>((i + 1) % count),
                    CUDNN_STATUS_SUCCESS,
                    time,
                    0,
                    CUDNN_DETERMINISTIC,
                    settings_of<ConvolutionSettings>(arguments.settings).math,
                    {}};
    }
    return CUDNN_STATUS_SUCCESS;
  }
};

template <class Performance>
Ranking(int, int*, Performance*) -> Ranking<Performance>;

cudnnStatus_t count_algorithms(cudnnHandle_t handle, Pass pass, int* count) {
  to_handle(handle);
  out(count, "count") = ConvolutionArguments::algorithms(pass);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t get_workspace_size(cudnnHandle_t handle, const ConvolutionArguments& arguments,
                                 int algorithm, size_t* size) {
  const Call call(handle);
  call.check_type(arguments.check().x.type);
  arguments.require_algorithm(algorithm);
  out(size, "sizeInBytes") = 0;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return count_algorithms(handle, Pass::Forward, count);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t* size) {
  return get_workspace_size(handle, {Pass::Forward, x, w, y, settings}, algorithm, size);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t y, int requested, int* returned,
    cudnnConvolutionFwdAlgoPerf_t* results) {
  return Ranking{requested, returned, results}.heuristic(handle,
                                                         {Pass::Forward, x, w, y, settings});
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                   cudnnFilterDescriptor_t w,
                                                   cudnnConvolutionDescriptor_t settings,
                                                   cudnnTensorDescriptor_t y, int requested,
                                                   int* returned,
                                                   cudnnConvolutionFwdAlgoPerf_t* results) {
  return Ranking{requested, returned, results}.find(handle, {Pass::Forward, x, w, y, settings});
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, const void* x_data, cudnnFilterDescriptor_t w,
    const void* w_data, cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t y,
    void* y_data, int requested, int* returned, cudnnConvolutionFwdAlgoPerf_t* results,
    void* /*workspace*/, size_t /*workspace_size*/) {
  return Ranking{requested, returned, results}.find(handle, {Pass::Forward, x, w, y, settings},
                                                    Data{x_data, w_data, y_data});
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return count_algorithms(handle, Pass::BackwardData, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t x,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t* size) {
  return get_workspace_size(handle, {Pass::BackwardData, x, w, y, settings}, algorithm, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t x, int requested, int* returned,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return Ranking{requested, returned, results}.heuristic(handle,
                                                         {Pass::BackwardData, x, w, y, settings});
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t x, int requested, int* returned,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return Ranking{requested, returned, results}.find(handle,
                                                    {Pass::BackwardData, x, w, y, settings});
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, const void* w_data, cudnnTensorDescriptor_t y,
    const void* y_data, cudnnConvolutionDescriptor_t settings, cudnnTensorDescriptor_t x,
    void* x_data, int requested, int* returned, cudnnConvolutionBwdDataAlgoPerf_t* results,
    void* /*workspace*/, size_t /*workspace_size*/) {
  return Ranking{requested, returned, results}.find(handle, {Pass::BackwardData, x, w, y, settings},
                                                    Data{x_data, w_data, y_data});
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int* count) {
  return count_algorithms(handle, Pass::BackwardFilter, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t settings, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* size) {
  return get_workspace_size(handle, {Pass::BackwardFilter, x, w, y, settings}, algorithm, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t settings, cudnnFilterDescriptor_t w, int requested, int* returned,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return Ranking{requested, returned, results}.heuristic(handle,
                                                         {Pass::BackwardFilter, x, w, y, settings});
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t settings, cudnnFilterDescriptor_t w, int requested, int* returned,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return Ranking{requested, returned, results}.find(handle,
                                                    {Pass::BackwardFilter, x, w, y, settings});
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, const void* x_data, cudnnTensorDescriptor_t y,
    const void* y_data, cudnnConvolutionDescriptor_t settings, cudnnFilterDescriptor_t w,
    void* w_data, int requested, int* returned, cudnnConvolutionBwdFilterAlgoPerf_t* results,
    void* /*workspace*/, size_t /*workspace_size*/) {
  return Ranking{requested, returned, results}.find(
      handle, {Pass::BackwardFilter, x, w, y, settings}, Data{x_data, w_data, y_data});
}

}  // namespace softwarp::api::cudnn
