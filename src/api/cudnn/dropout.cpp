#include "api/cudnn/dropout.h"

namespace softwarp::api::cudnn {
namespace {

using dnn::DropoutState;

/// The reserve space holds just the mask's key.
uint64_t* key_in(const Call& call, void* reserve, size_t size, Use use) {
  return reinterpret_cast<uint64_t*>(
      call.memory("the reserve space", reserve, size, sizeof(uint64_t), use));
}

DropoutState* state_in(const Call& call, void* states, size_t size) {
  return reinterpret_cast<DropoutState*>(
      call.memory("the dropout's states", states, size, sizeof(DropoutState)));
}

void require_probability(float probability) {
  require(probability >= 0 && probability <= 1, "the probability is {}, but must be from 0 to 1",
          probability);
}

}  // namespace

DropoutState* Dropout::generator(const Call& call) const {
  return probability == 0 ? nullptr : state_in(call, states, sizeof(DropoutState));
}

cudnnStatus_t cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t* descriptor) {
  return create<Dropout>(descriptor);
}

cudnnStatus_t cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t descriptor) {
  return destroy<Dropout>(descriptor);
}

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t handle, size_t* size) {
  to_handle(handle);
  out(size, "sizeInBytes") = sizeof(DropoutState);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDropoutGetReserveSpaceSize(cudnnTensorDescriptor_t x_descriptor, size_t* size) {
  shape_of(x_descriptor, "x");
  out(size, "sizeInBytes") = sizeof(uint64_t);
  return CUDNN_STATUS_SUCCESS;
}

// If `states` is null, only the probability changes.
cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor, cudnnHandle_t handle,
                                        float probability, void* states, size_t size,
                                        unsigned long long seed) {
  const Call call(handle);
  const Dropout before = settings_of<Dropout>(descriptor);
  require_probability(probability);
  if (states == nullptr)
    return assign(descriptor, Dropout{probability, before.states, before.seed});
  DropoutState* const state = state_in(call, states, size);
  call.submit("cudnnSetDropoutDescriptor", [=] { *state = {seed, 0}; });
  return assign(descriptor, Dropout{probability, states, seed});
}

cudnnStatus_t cudnnRestoreDropoutDescriptor(cudnnDropoutDescriptor_t descriptor,
                                            cudnnHandle_t handle, float probability, void* states,
                                            size_t size, unsigned long long seed) {
  const Call call(handle);
  require_probability(probability);
  if (states != nullptr) state_in(call, states, size);
  return assign(descriptor, Dropout{probability, states, seed});
}

cudnnStatus_t cudnnGetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor, cudnnHandle_t handle,
                                        float* probability, void** states,
                                        unsigned long long* seed) {
  to_handle(handle);
  const Dropout& dropout = Dropout::of(descriptor);
  store_optional(probability, dropout.probability);
  store_optional(states, dropout.states);
  store_optional(seed, dropout.seed);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDropoutForward(cudnnHandle_t handle, cudnnDropoutDescriptor_t descriptor,
                                  cudnnTensorDescriptor_t x_descriptor, const void* x,
                                  cudnnTensorDescriptor_t y_descriptor, void* y, void* reserve,
                                  size_t reserve_size) {
  const Call call(handle);
  const Dropout dropout = Dropout::of(descriptor);
  const Tensor out = call.output("y", y_descriptor, y);
  const Tensor in = call.input_like(out, "x", x_descriptor, x);
  DropoutState* const generator = dropout.generator(call);
  uint64_t* const key = key_in(call, reserve, reserve_size, Use::Write);
  return call.submit("cudnnDropoutForward", [=] {
    *key = generator == nullptr ? 0 : generator->next_key();
    dnn::drop_out(dropout.probability, *key, in, {out});
  });
}

cudnnStatus_t cudnnDropoutBackward(cudnnHandle_t handle, cudnnDropoutDescriptor_t descriptor,
                                   cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                   cudnnTensorDescriptor_t dx_descriptor, void* dx, void* reserve,
                                   size_t reserve_size) {
  const Call call(handle);
  const float probability = Dropout::of(descriptor).probability;
  const Tensor out = call.output("dx", dx_descriptor, dx);
  const Tensor in = call.input_like(out, "dy", dy_descriptor, dy);
  const uint64_t* const key = key_in(call, reserve, reserve_size, Use::Read);
  return call.submit("cudnnDropoutBackward", [=] { dnn::drop_out(probability, *key, in, {out}); });
}

}  // namespace softwarp::api::cudnn
