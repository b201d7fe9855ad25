// Activations and softmax.

#include "api/cudnn/activation.h"

#include "api/cudnn/call.h"
#include "hostmath/dnn/layers.h"

namespace softwarp::api::cudnn {
namespace {

using dnn::Operation;

const Activation& standalone_activation(cudnnActivationDescriptor_t descriptor) {
  const Activation& activation = Activation::of(descriptor);
  require(activation.mode != CUDNN_ACTIVATION_IDENTITY,
          "the identity is only for cudnnConvolutionBiasActivationForward");
  return activation;
}

cudnnStatus_t activate(const Call& call, const char* name, const Tensor& input, dnn::PostOp step,
                       dnn::Target target) {
  step.operand = step.operand.broadcast_to(target.output);
  target.post_ops.insert(target.post_ops.begin(), step);
  return call.submit(name, [=] { dnn::apply(input, target); });
}

dnn::Softmax to_softmax(cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode) {
  require_in_range("the algorithm", algorithm, CUDNN_SOFTMAX_LOG);
  require_in_range("the mode", mode, CUDNN_SOFTMAX_MODE_CHANNEL);
  return {algorithm == CUDNN_SOFTMAX_LOG, mode == CUDNN_SOFTMAX_MODE_INSTANCE};
}

}  // namespace

dnn::PostOp Activation::forward() const {
  switch (mode) {
    case CUDNN_ACTIVATION_SIGMOID: return {Operation::Sigmoid};
    case CUDNN_ACTIVATION_TANH: return {Operation::Tanh};
    case CUDNN_ACTIVATION_ELU: return {.operation = Operation::Elu, .coefficient = coefficient};
    case CUDNN_ACTIVATION_SWISH: return {.operation = Operation::Swish, .coefficient = swish_beta};
    case CUDNN_ACTIVATION_IDENTITY: return {};
    default: break;
  }
  dnn::PostOp relu{.operation = Operation::Relu, .keeps_nan = nan == CUDNN_PROPAGATE_NAN};
  if (mode == CUDNN_ACTIVATION_CLIPPED_RELU) relu.ceiling = coefficient;
  return relu;
}

dnn::PostOp Activation::backward(const Tensor& x, const Tensor& y) const {
  dnn::PostOp step = forward();
  step.operand = x;
  switch (step.operation) {
    case Operation::Sigmoid: return {Operation::SigmoidBackward, 1, y};
    case Operation::Tanh: return {Operation::TanhBackward, 1, y};
    case Operation::Elu: step.operation = Operation::EluBackward; break;
    case Operation::Swish: step.operation = Operation::SwishBackward; break;
    case Operation::Relu: step.operation = Operation::ReluBackward; break;
    default: return {};
  }
  return step;
}

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t* descriptor) {
  return create<Activation>(descriptor);
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t descriptor) {
  return destroy<Activation>(descriptor);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t descriptor,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nan,
                                           double coefficient) {
  require_in_range("the mode", mode, CUDNN_ACTIVATION_SWISH);
  require_in_range("the NaN option", nan, CUDNN_PROPAGATE_NAN);
  const double swish_beta = settings_of<Activation>(descriptor).swish_beta;
  return assign(descriptor, Activation{mode, nan, coefficient, swish_beta});
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t descriptor,
                                           cudnnActivationMode_t* mode, cudnnNanPropagation_t* nan,
                                           double* coefficient) {
  const Activation& activation = Activation::of(descriptor);
  store_optional(mode, activation.mode);
  store_optional(nan, activation.nan);
  store_optional(coefficient, activation.coefficient);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t descriptor,
                                                    double beta) {
  settings_of<Activation>(descriptor).swish_beta = beta;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t descriptor,
                                                    double* beta) {
  out(beta, "swish_beta") = settings_of<Activation>(descriptor).swish_beta;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t descriptor,
                                     const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                     const void* x, const void* beta,
                                     cudnnTensorDescriptor_t y_descriptor, void* y) {
  const Call call(handle);
  const Tensor out = call.output("y", y_descriptor, y);
  return activate(call, "cudnnActivationForward", call.input_like(out, "x", x_descriptor, x),
                  standalone_activation(descriptor).forward(), call.blend(alpha, beta, out));
}

cudnnStatus_t cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t descriptor,
                                      const void* alpha, cudnnTensorDescriptor_t y_descriptor,
                                      const void* y, cudnnTensorDescriptor_t dy_descriptor,
                                      const void* dy, cudnnTensorDescriptor_t x_descriptor,
                                      const void* x, const void* beta,
                                      cudnnTensorDescriptor_t dx_descriptor, void* dx) {
  const Call call(handle);
  const Tensor out = call.output("dx", dx_descriptor, dx);
  const dnn::PostOp slope = standalone_activation(descriptor)
                                .backward(call.input_like(out, "x", x_descriptor, x),
                                          call.input_like(out, "y", y_descriptor, y));
  return activate(call, "cudnnActivationBackward", call.input_like(out, "dy", dy_descriptor, dy),
                  slope, call.blend(alpha, beta, out));
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t x_descriptor, const void* x,
                                  const void* beta, cudnnTensorDescriptor_t y_descriptor, void* y) {
  const Call call(handle);
  const dnn::Softmax kind = to_softmax(algorithm, mode);
  const dnn::Target target = call.blend(alpha, beta, call.output("y", y_descriptor, y));
  const Tensor in = call.input_like(target.output, "x", x_descriptor, x);
  return call.submit("cudnnSoftmaxForward", [=] { dnn::softmax(kind, in, target); });
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                   cudnnSoftmaxMode_t mode, const void* alpha,
                                   cudnnTensorDescriptor_t y_descriptor, const void* y,
                                   cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                   const void* beta, cudnnTensorDescriptor_t dx_descriptor,
                                   void* dx) {
  const Call call(handle);
  const dnn::Softmax kind = to_softmax(algorithm, mode);
  const dnn::Target target = call.blend(alpha, beta, call.output("dx", dx_descriptor, dx));
  const Tensor values = call.input_like(target.output, "y", y_descriptor, y);
  const Tensor gradient = call.input_like(target.output, "dy", dy_descriptor, dy);
  return call.submit("cudnnSoftmaxBackward",
                     [=] { dnn::softmax_backward(kind, values, gradient, target); });
}

}  // namespace softwarp::api::cudnn
