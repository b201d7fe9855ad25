// Element by element: adding, scaling, filling and converting tensors.

#include <array>

#include "api/cudnn/call.h"
#include "hostmath/base/convert.h"

namespace softwarp::api::cudnn {
namespace {

using dnn::Operation;

struct TensorOperation {
  cudnnOpTensorOp_t operation;
  cudnnDataType_t precision;
  cudnnNanPropagation_t nan;
};

// In the order of cudnnOpTensorOp_t.
constexpr std::array kOperations{Operation::Add,     Operation::Multiply, Operation::Minimum,
                                 Operation::Maximum, Operation::Sqrt,     Operation::Complement};

cudnnStatus_t submit_elementwise(const Call& call, const char* name, const Tensor& input,
                                 dnn::Target target) {
  return call.submit(name, [input, target = std::move(target)] { dnn::apply(input, target); });
}

}  // namespace

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void* alpha,
                             cudnnTensorDescriptor_t a_descriptor, const void* a, const void* beta,
                             cudnnTensorDescriptor_t c_descriptor, void* c) {
  const Call call(handle);
  const Tensor term = call.input("A", a_descriptor, a);
  const Tensor sum = call.output("C", c_descriptor, c);
  require_broadcast("A", term, sum);
  require(term.type == sum.type, "A and C differ in data type");
  return submit_elementwise(call, "cudnnAddTensor", term, call.blend(alpha, beta, sum));
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void* alpha,
                                   cudnnTensorDescriptor_t x_descriptor, const void* x,
                                   const void* beta, cudnnTensorDescriptor_t y_descriptor,
                                   void* y) {
  const Call call(handle);
  const Tensor from = call.input("x", x_descriptor, x);
  const Tensor to = call.output("y", y_descriptor, y);
  require_shape("y", to, from);
  return submit_elementwise(call, "cudnnTransformTensor", from, call.blend(alpha, beta, to));
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t descriptor, void* y,
                               const void* alpha) {
  const Call call(handle);
  const Tensor tensor = call.output("y", descriptor, y);
  const double scale = call.scale("alpha", alpha, tensor);
  return submit_elementwise(call, "cudnnScaleTensor", tensor, dnn::Target{tensor}.blend(scale, 0));
}

// Unlike a scale, the value has the tensor's own type.
cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t descriptor, void* y,
                             const void* value) {
  const Call call(handle);
  const Tensor tensor = call.output("y", descriptor, y);
  call.bounds().check_on_host("the value", value);
  const double fill = hostmath::read_scalar(value, tensor.type).real();
  return call.submit("cudnnSetTensor", [=] { dnn::fill(fill, {tensor}); });
}

cudnnStatus_t cudnnCreateOpTensorDescriptor(cudnnOpTensorDescriptor_t* descriptor) {
  return create<TensorOperation>(descriptor);
}

cudnnStatus_t cudnnDestroyOpTensorDescriptor(cudnnOpTensorDescriptor_t descriptor) {
  return destroy<TensorOperation>(descriptor);
}

cudnnStatus_t cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t descriptor,
                                         cudnnOpTensorOp_t operation, cudnnDataType_t precision,
                                         cudnnNanPropagation_t nan) {
  require_in_range("the operation", operation, CUDNN_OP_TENSOR_NOT);
  require_in_range("the NaN option", nan, CUDNN_PROPAGATE_NAN);
  to_type(precision, "the computation");
  return assign(descriptor, TensorOperation{operation, precision, nan});
}

cudnnStatus_t cudnnGetOpTensorDescriptor(cudnnOpTensorDescriptor_t descriptor,
                                         cudnnOpTensorOp_t* operation, cudnnDataType_t* precision,
                                         cudnnNanPropagation_t* nan) {
  const auto& value = value_of<TensorOperation>(descriptor, "the descriptor");
  store_optional(operation, value.operation);
  store_optional(precision, value.precision);
  store_optional(nan, value.nan);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t descriptor,
                            const void* alpha1, cudnnTensorDescriptor_t a_descriptor, const void* a,
                            const void* alpha2, cudnnTensorDescriptor_t b_descriptor, const void* b,
                            const void* beta, cudnnTensorDescriptor_t c_descriptor, void* c) {
  const Call call(handle);
  const auto& settings = value_of<TensorOperation>(descriptor, "the operation's descriptor");
  const Tensor first = call.input("A", a_descriptor, a);
  const Tensor out = call.output("C", c_descriptor, c);
  require_shape("A", first, out);
  require_supported(
      to_type(settings.precision, "the computation") == accumulator_type(out.type),
      "the computation must be in double for tensors of doubles, and otherwise in float");
  dnn::PostOp step{.operation = kOperations[settings.operation],
                   .scale = call.scale("alpha1", alpha1, out),
                   .keeps_nan = settings.nan == CUDNN_PROPAGATE_NAN};
  if (settings.operation < CUDNN_OP_TENSOR_SQRT) {
    step.operand_scale = call.scale("alpha2", alpha2, out);
    step.operand =
        step.operand_scale != 0 ? call.input("B", b_descriptor, b) : shape_of(b_descriptor, "B");
    require_broadcast("B", step.operand, out);
  }
  return submit_elementwise(call, "cudnnOpTensor", first,
                            dnn::Target{out}.then(step).blend(1, call.scale("beta", beta, out)));
}

}  // namespace softwarp::api::cudnn
