// The legacy calls that convolve. None needs a workspace: scratch memory comes from the host.

#include "api/cudnn/convolution.h"

#include <array>
#include <utility>

#include "api/cudnn/activation.h"
#include "api/cudnn/math_type.h"
#include "device/base/dry_run.h"
#include "hostmath/dnn/normalization.h"

namespace softwarp::api::cudnn {
namespace {

using dnn::Pass;

cudnnStatus_t convolve(cudnnHandle_t handle, const char* name,
                       const ConvolutionArguments& arguments, std::array<const void*, 3> data,
                       int algorithm, const void* alpha, const void* beta) {
  const Call call(handle);
  const dnn::Convolution convolution = arguments.bind(call, algorithm, data[0], data[1], data[2]);
  return submit(call, name, convolution, call.blend(alpha, beta, convolution.result()));
}

const char* name_of(Pass pass, int operand) {
  constexpr std::array<std::array<const char*, 3>, 3> kNames{
      {{"x", "w", "y"}, {"dx", "w", "dy"}, {"x", "dw", "dy"}}};
  return kNames[static_cast<size_t>(pass)][operand];
}

/// One value for each channel.
Tensor bias_for(const Tensor& y) {
  Tensor bias = y;
  bias.size.fill(1);
  bias.size[1] = y.size[1];
  return bias;
}

}  // namespace

dnn::Convolution ConvolutionArguments::check() const {
  const dnn::Convolution c =
      value_of<ConvolutionSettings>(settings, "the convolution descriptor")
          .convolution(pass, shape_of(x, name_of(pass, 0)), shape_of(w, name_of(pass, 1)),
                       shape_of(y, name_of(pass, 2)));
  require(c.x.type == c.w.type && c.x.type == c.y.type,
          "the result and the inputs differ in data type");
  return c;
}

dnn::Convolution ConvolutionArguments::bind(const Call& call, int algorithm, const void* x_data,
                                            const void* w_data, const void* y_data) const {
  require_algorithm(algorithm);
  dnn::Convolution c = check();
  if (c.rounding == hostmath::Rounding::None && uses_tensor_cores(pass, algorithm)) {
    c.rounding =
        input_rounding(settings_of<ConvolutionSettings>(settings).math, c, call.stream().sm());
  }
  const auto use = [&](Pass writer) { return pass == writer ? Use::Write : Use::Read; };
  c.x = call.bind(name_of(pass, 0), c.x, x_data, use(Pass::BackwardData));
  c.w = call.bind(name_of(pass, 1), c.w, w_data, use(Pass::BackwardFilter));
  c.y = call.bind(name_of(pass, 2), c.y, y_data, use(Pass::Forward));
  return c;
}

int ConvolutionArguments::algorithms(Pass pass) {
  if (pass == Pass::Forward) return CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
  if (pass == Pass::BackwardData) return CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT;
  return CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT;
}

void ConvolutionArguments::require_algorithm(int algorithm) const {
  require_in_range("the algorithm", algorithm, algorithms(pass) - 1);
}

cudnnStatus_t submit(const Call& call, const char* name, const dnn::Convolution& convolution,
                     dnn::Target target) {
  if (!device::dry_run()) dnn::prepare_convolutions();
  return call.submit(
      name, [convolution, target = std::move(target)] { dnn::convolve(convolution, target); });
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x_descriptor, const void* x,
                                      cudnnFilterDescriptor_t w_descriptor, const void* w,
                                      cudnnConvolutionDescriptor_t settings,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* /*workspace*/,
                                      size_t /*workspace_size*/, const void* beta,
                                      cudnnTensorDescriptor_t y_descriptor, void* y) {
  return convolve(handle, "cudnnConvolutionForward",
                  {Pass::Forward, x_descriptor, w_descriptor, y_descriptor, settings}, {x, w, y},
                  algorithm, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBackwardData(
    cudnnHandle_t handle, const void* alpha, cudnnFilterDescriptor_t w_descriptor, const void* w,
    cudnnTensorDescriptor_t dy_descriptor, const void* dy, cudnnConvolutionDescriptor_t settings,
    cudnnConvolutionBwdDataAlgo_t algorithm, void* /*workspace*/, size_t /*workspace_size*/,
    const void* beta, cudnnTensorDescriptor_t dx_descriptor, void* dx) {
  return convolve(handle, "cudnnConvolutionBackwardData",
                  {Pass::BackwardData, dx_descriptor, w_descriptor, dy_descriptor, settings},
                  {dx, w, dy}, algorithm, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t x_descriptor, const void* x,
    cudnnTensorDescriptor_t dy_descriptor, const void* dy, cudnnConvolutionDescriptor_t settings,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void* /*workspace*/, size_t /*workspace_size*/,
    const void* beta, cudnnFilterDescriptor_t dw_descriptor, void* dw) {
  return convolve(handle, "cudnnConvolutionBackwardFilter",
                  {Pass::BackwardFilter, x_descriptor, dw_descriptor, dy_descriptor, settings},
                  {x, dw, dy}, algorithm, alpha, beta);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void* alpha1, cudnnTensorDescriptor_t x_descriptor, const void* x,
    cudnnFilterDescriptor_t w_descriptor, const void* w, cudnnConvolutionDescriptor_t settings,
    cudnnConvolutionFwdAlgo_t algorithm, void* /*workspace*/, size_t /*workspace_size*/,
    const void* alpha2, cudnnTensorDescriptor_t z_descriptor, const void* z,
    cudnnTensorDescriptor_t bias_descriptor, const void* bias,
    cudnnActivationDescriptor_t activation_descriptor, cudnnTensorDescriptor_t y_descriptor,
    void* y) {
  const Call call(handle);
  const ConvolutionArguments arguments{Pass::Forward, x_descriptor, w_descriptor, y_descriptor,
                                       settings};
  const dnn::Convolution convolution = arguments.bind(call, algorithm, x, w, y);
  const Activation& activation = Activation::of(activation_descriptor);
  require_supported(
      activation.mode == CUDNN_ACTIVATION_RELU || activation.mode == CUDNN_ACTIVATION_IDENTITY,
      "the activation must be CUDNN_ACTIVATION_RELU or CUDNN_ACTIVATION_IDENTITY");
  const Tensor& out = convolution.y;
  const Tensor offsets = call.input("the bias", bias_descriptor, bias);
  require_shape("the bias", offsets, bias_for(out));
  dnn::Target target{out};
  dnn::PostOp sum{dnn::Operation::Add, call.scale("alpha1", alpha1, out),
                  shape_of(z_descriptor, "z"), call.scale("alpha2", alpha2, out)};
  require_like("z", sum.operand, out);
  if (sum.operand_scale != 0) sum.operand = call.input("z", z_descriptor, z);
  target.then(sum);
  target.then({dnn::Operation::Add, 1, offsets}).then(activation.forward());
  return submit(call, "cudnnConvolutionBiasActivationForward", convolution, std::move(target));
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void* alpha,
                                           cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                           const void* beta, cudnnTensorDescriptor_t db_descriptor,
                                           void* db) {
  const Call call(handle);
  const Tensor gradient = call.input("dy", dy_descriptor, dy);
  const dnn::Target target = call.blend(alpha, beta, call.output("db", db_descriptor, db));
  require_like("db", target.output, bias_for(gradient));
  return call.submit("cudnnConvolutionBackwardBias", [=] { dnn::sum_to(gradient, target); });
}

}  // namespace softwarp::api::cudnn
