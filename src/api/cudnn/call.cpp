#include "api/cudnn/call.h"

#include <array>
#include <utility>

#include "hostmath/base/convert.h"
#include "support/device_address.h"

namespace softwarp::api::cudnn {

Call::Call(cudnnHandle_t handle) : stream_(to_handle(handle).stream), bounds_(stream_.context()) {}

Tensor Call::bind(std::string_view name, Tensor shape, const void* data, Use use) const {
  check_type(shape.type);
  std::array<Axis, dnn::kMaxDimensions> axes{};
  for (int d = 0; d < shape.rank; ++d) axes[d] = {shape.size[d], shape.stride[d]};
  bounds_.check(name, data, size_of(shape.type), std::span(axes).first(shape.rank), use);
  require_supported(use == Use::Read || shape.is_non_overlapping(),
                    "the strides of {} make its dimensions overlap", name);
  shape.data = static_cast<std::byte*>(const_cast<void*>(host_address(data)));
  return shape;
}

Tensor Call::input_like(const Tensor& model, std::string_view name,
                        cudnnTensorDescriptor_t descriptor, const void* data) const {
  require_like(name, shape_of(descriptor, name), model);
  return input(name, descriptor, data);
}

double Call::scale(std::string_view name, const void* pointer, const Tensor& tensor) const {
  bounds_.check_on_host(name, pointer);
  return hostmath::read_scalar(pointer, accumulator_type(tensor.type)).real();
}

dnn::Target Call::blend(const void* alpha, const void* beta, const Tensor& output) const {
  return dnn::Target{output}.blend(scale("alpha", alpha, output), scale("beta", beta, output));
}

std::byte* Call::memory(std::string_view name, const void* data, size_t given, int64_t needed,
                        Use use) const {
  if (needed == 0) return nullptr;
  require(std::cmp_greater_equal(given, needed), "{} has {} bytes, but needs {}", name, given,
          needed);
  bounds_.check(name, data, 1, needed, use);
  require(reinterpret_cast<uintptr_t>(data) % sizeof(double) == 0, "{} is not aligned to 8 bytes",
          name);
  return static_cast<std::byte*>(const_cast<void*>(host_address(data)));
}

void Call::check_type(hostmath::Type type) const {
  if (type != hostmath::Type::BF16 || stream_.sm() >= 80) return;
  throw Error(Status::NoKernelImage,
              "bfloat16 needs compute capability 8.0, and this card has {}.{}", stream_.sm() / 10,
              stream_.sm() % 10);
}

cudnnStatus_t Call::submit(const char* name, std::function<void()> body) const {
  stream_.submit(name, std::move(body));
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cudnn
