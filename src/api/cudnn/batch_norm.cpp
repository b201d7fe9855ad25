// Batch normalization, with its fused residual addition and activation.
#include <optional>

#include "api/cudnn/activation.h"
#include "api/cudnn/call.h"
#include "hostmath/dnn/normalization.h"

namespace softwarp::api::cudnn {
namespace {

Tensor parameter_shape(const Tensor& x, cudnnBatchNormMode_t mode) {
  require_in_range("the mode", mode, CUDNN_BATCHNORM_SPATIAL_PERSISTENT);
  require_supported(x.rank == 4 || x.rank == 5, "x must have 4 or 5 dimensions, not {}", x.rank);
  Tensor shape = x;
  if (mode != CUDNN_BATCHNORM_PER_ACTIVATION) shape.size.fill(1);
  shape.size[0] = 1;
  shape.size[1] = x.size[1];
  return shape.row_major(nullptr, accumulator_type(x.type));
}

/// Binds the arguments that share the descriptor of the scale.
class Parameters {
 public:
  Parameters(const Call& call, cudnnTensorDescriptor_t descriptor, const Tensor& x,
             cudnnBatchNormMode_t mode)
      : call_(call), shape_(shape_of(descriptor, "the scale")) {
    require_like("the scale", shape_, parameter_shape(x, mode));
  }

  Tensor operator()(std::string_view name, const void* data, Use use = Use::Read) const {
    return call_.bind(name, shape_, data, use);
  }

  /// A mean and a variance, which may be left out together.
  void bind_pair(const char* name, Use use, Tensor& mean, const void* mean_data, Tensor& variance,
                 const void* variance_data) const {
    require((mean_data == nullptr) == (variance_data == nullptr),
            "only one of the {} mean and variance is null", name);
    if (mean_data == nullptr) return;
    mean = (*this)(fmt::format("the {} mean", name), mean_data, use);
    variance = (*this)(fmt::format("the {} variance", name), variance_data, use);
  }

 private:
  const Call& call_;
  Tensor shape_;
};

double checked_epsilon(double epsilon) {
  require(epsilon >= CUDNN_BN_MIN_EPSILON, "epsilon is {}, but must be at least {}", epsilon,
          CUDNN_BN_MIN_EPSILON);
  return epsilon;
}

std::optional<Activation> fused_activation(cudnnBatchNormOps_t operations,
                                           cudnnActivationDescriptor_t descriptor) {
  require_in_range("bnOps", operations, CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION);
  if (operations == CUDNN_BATCHNORM_OPS_BN) return {};
  const Activation& activation = Activation::of(descriptor);
  require_supported(activation.mode == CUDNN_ACTIVATION_RELU,
                    "the activation must be CUDNN_ACTIVATION_RELU");
  return activation;
}

/// The backward pass keeps the gradient from before the activation here, if it has no dz for it.
int64_t backward_workspace(cudnnBatchNormOps_t operations, const Tensor& x) {
  return operations == CUDNN_BATCHNORM_OPS_BN_ACTIVATION ? x.count() * size_of(x.type) : 0;
}

Tensor check_query(cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
                   cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x_descriptor) {
  to_handle(handle);
  fused_activation(operations, activation);
  const Tensor x = shape_of(x_descriptor, "x");
  parameter_shape(x, mode);
  return x;
}

}  // namespace

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derived,
                                            cudnnTensorDescriptor_t x, cudnnBatchNormMode_t mode) {
  const Tensor shape = parameter_shape(shape_of(x, "x"), mode);
  const bool doubles = shape.type == hostmath::Type::F64;
  return assign(derived, Layout{doubles ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT, shape});
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t /*z*/, cudnnTensorDescriptor_t /*y*/,
    cudnnTensorDescriptor_t /*parameters*/, cudnnActivationDescriptor_t activation, size_t* size) {
  check_query(handle, mode, operations, activation, x);
  out(size, "sizeInBytes") = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x, size_t* size) {
  check_query(handle, mode, operations, activation, x);
  out(size, "sizeInBytes") = 0;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t /*y*/, cudnnTensorDescriptor_t /*dy*/,
    cudnnTensorDescriptor_t /*dz*/, cudnnTensorDescriptor_t /*dx*/,
    cudnnTensorDescriptor_t /*parameters*/, cudnnActivationDescriptor_t activation, size_t* size) {
  out(size, "sizeInBytes") =
      backward_workspace(operations, check_query(handle, mode, operations, activation, x));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t x_descriptor, const void* x, cudnnTensorDescriptor_t y_descriptor,
    void* y, cudnnTensorDescriptor_t parameter_descriptor, const void* scale, const void* bias,
    const void* mean, const void* variance, double epsilon) {
  const Call call(handle);
  const dnn::Target target = call.blend(alpha, beta, call.output("y", y_descriptor, y));
  const Tensor in = call.input_like(target.output, "x", x_descriptor, x);
  const Parameters parameter(call, parameter_descriptor, in, mode);
  const dnn::BatchNorm layer{in,
                             parameter("the scale", scale),
                             parameter("the bias", bias),
                             checked_epsilon(epsilon),
                             parameter("the mean", mean),
                             parameter("the variance", variance)};
  return call.submit("cudnnBatchNormalizationForwardInference",
                     [=] { dnn::normalize_for_inference(layer, target); });
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    const void* alpha, const void* beta, cudnnTensorDescriptor_t x_descriptor, const void* x,
    cudnnTensorDescriptor_t z_descriptor, const void* z, cudnnTensorDescriptor_t y_descriptor,
    void* y, cudnnTensorDescriptor_t parameter_descriptor, const void* scale, const void* bias,
    double momentum, void* running_mean, void* running_variance, double epsilon, void* saved_mean,
    void* saved_inverse, cudnnActivationDescriptor_t activation_descriptor, void* /*workspace*/,
    size_t /*workspace_size*/, void* /*reserve*/, size_t /*reserve_size*/) {
  const Call call(handle);
  const Tensor out = call.output("y", y_descriptor, y);
  const Tensor in = call.input_like(out, "x", x_descriptor, x);
  const Parameters parameter(call, parameter_descriptor, in, mode);
  dnn::BatchNorm layer{.x = in,
                       .scale = parameter("the scale", scale),
                       .bias = parameter("the bias", bias),
                       .epsilon = checked_epsilon(epsilon),
                       .momentum = momentum};
  parameter.bind_pair("running", Use::Write, layer.running_mean, running_mean,
                      layer.running_variance, running_variance);
  parameter.bind_pair("saved", Use::Write, layer.saved_mean, saved_mean,
                      layer.saved_inverse_deviation, saved_inverse);
  dnn::Target target{out};
  if (const auto activation = fused_activation(operations, activation_descriptor)) {
    if (operations == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION) {
      target.then({dnn::Operation::Add, 1, call.input_like(out, "z", z_descriptor, z)});
    }
    target.then(activation->forward());
  }
  target.blend(call.scale("alpha", alpha, out), call.scale("beta", beta, out));
  return call.submit("cudnnBatchNormalizationForwardTraining",
                     [=] { dnn::normalize_for_training(layer, target); });
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t x_descriptor, const void* x, cudnnTensorDescriptor_t y_descriptor,
    void* y, cudnnTensorDescriptor_t parameter_descriptor, const void* scale, const void* bias,
    double momentum, void* running_mean, void* running_variance, double epsilon, void* saved_mean,
    void* saved_inverse) {
  return cudnn::cudnnBatchNormalizationForwardTrainingEx(
      handle, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, x_descriptor, x, nullptr, nullptr,
      y_descriptor, y, parameter_descriptor, scale, bias, momentum, running_mean, running_variance,
      epsilon, saved_mean, saved_inverse, nullptr, nullptr, 0, nullptr, 0);
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    const void* alpha, const void* beta, const void* parameter_alpha, const void* parameter_beta,
    cudnnTensorDescriptor_t x_descriptor, const void* x, cudnnTensorDescriptor_t y_descriptor,
    const void* y, cudnnTensorDescriptor_t dy_descriptor, const void* dy,
    cudnnTensorDescriptor_t dz_descriptor, void* dz, cudnnTensorDescriptor_t dx_descriptor,
    void* dx, cudnnTensorDescriptor_t parameter_descriptor, const void* scale, const void* /*bias*/,
    void* dscale, void* dbias, double epsilon, const void* saved_mean, const void* saved_inverse,
    cudnnActivationDescriptor_t activation_descriptor, void* workspace, size_t workspace_size,
    void* /*reserve*/, size_t /*reserve_size*/) {
  const Call call(handle);
  const dnn::Target to_x = call.blend(alpha, beta, call.output("dx", dx_descriptor, dx));
  const Tensor in = call.input_like(to_x.output, "x", x_descriptor, x);
  const Tensor gradient = call.input_like(in, "dy", dy_descriptor, dy);
  const Parameters parameter(call, parameter_descriptor, in, mode);
  dnn::BatchNorm layer{
      .x = in, .scale = parameter("the scale", scale), .epsilon = checked_epsilon(epsilon)};
  parameter.bind_pair("saved", Use::Read, layer.saved_mean, saved_mean,
                      layer.saved_inverse_deviation, saved_inverse);
  const dnn::Target to_scale =
      call.blend(parameter_alpha, parameter_beta, parameter("dscale", dscale, Use::Write));
  const dnn::Target to_bias =
      call.blend(parameter_alpha, parameter_beta, parameter("dbias", dbias, Use::Write));

  dnn::Target before_activation{gradient};
  if (const auto activation = fused_activation(operations, activation_descriptor)) {
    std::byte* const buffer =
        call.memory("the workspace", workspace, workspace_size, backward_workspace(operations, in));
    before_activation.output = operations == CUDNN_BATCHNORM_OPS_BN_ACTIVATION
                                   ? in.packed_like(in, buffer, in.type)
                                   : call.output("dz", dz_descriptor, dz);
    require_like("dz", before_activation.output, in);
    const Tensor out = call.input_like(in, "y", y_descriptor, y);
    before_activation.then(activation->backward(out, out));  // ReLU keeps its argument's sign.
  }
  return call.submit("cudnnBatchNormalizationBackward", [=] {
    if (!before_activation.post_ops.empty()) dnn::apply(gradient, before_activation);
    dnn::normalize_backward(layer, before_activation.output, to_x, to_scale, to_bias);
  });
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* parameter_alpha, const void* parameter_beta, cudnnTensorDescriptor_t x_descriptor,
    const void* x, cudnnTensorDescriptor_t dy_descriptor, const void* dy,
    cudnnTensorDescriptor_t dx_descriptor, void* dx, cudnnTensorDescriptor_t parameter_descriptor,
    const void* scale, void* dscale, void* dbias, double epsilon, const void* saved_mean,
    const void* saved_inverse) {
  return cudnn::cudnnBatchNormalizationBackwardEx(
      handle, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, parameter_alpha, parameter_beta,
      x_descriptor, x, nullptr, nullptr, dy_descriptor, dy, nullptr, nullptr, dx_descriptor, dx,
      parameter_descriptor, scale, nullptr, dscale, dbias, epsilon, saved_mean, saved_inverse,
      nullptr, nullptr, 0, nullptr, 0);
}

}  // namespace softwarp::api::cudnn
