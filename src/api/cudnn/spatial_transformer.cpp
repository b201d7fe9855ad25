#include <vector>

#include "api/cudnn/call.h"
#include "hostmath/dnn/layers.h"

namespace softwarp::api::cudnn {
namespace {

struct SpatialTransformer {
  Tensor y;

  static const SpatialTransformer& of(cudnnSpatialTransformerDescriptor_t descriptor) {
    return value_of<SpatialTransformer>(descriptor, "the transformer's descriptor");
  }

  [[nodiscard]] Tensor theta() const { return Tensor::of(nullptr, y.type, {y.size[0], 2, 3}); }
};

Tensor grid_for(const Tensor& y) {
  return Tensor::of(nullptr, y.type, {y.size[0], y.size[2], y.size[3], 2});
}

/// The sampler takes its sizes from the tensors, not from the descriptor.
void require_sampling(cudnnSpatialTransformerDescriptor_t descriptor, const Tensor& x,
                      const Tensor& y) {
  SpatialTransformer::of(descriptor);
  require(x.rank == 4 && y.rank == 4, "x and y must have 4 dimensions");
  require_like("y", y, Tensor::of(nullptr, x.type, {x.size[0], x.size[1], y.size[2], y.size[3]}));
}

}  // namespace

cudnnStatus_t cudnnCreateSpatialTransformerDescriptor(
    cudnnSpatialTransformerDescriptor_t* descriptor) {
  return create<SpatialTransformer>(descriptor);
}

cudnnStatus_t cudnnDestroySpatialTransformerDescriptor(
    cudnnSpatialTransformerDescriptor_t descriptor) {
  return destroy<SpatialTransformer>(descriptor);
}

cudnnStatus_t cudnnSetSpatialTransformerNdDescriptor(cudnnSpatialTransformerDescriptor_t descriptor,
                                                     cudnnSamplerType_t sampler,
                                                     cudnnDataType_t type, int rank,
                                                     const int* sizes) {
  require_in_range("the sampler", sampler, CUDNN_SAMPLER_BILINEAR);
  require(sizes != nullptr, "the array of sizes is null");
  require_supported(rank == 4, "a spatial transformer has 4 dimensions, not {}", rank);
  using Sizes = std::vector<int64_t>;
  const Layout layout = Layout::of(type, Sizes(sizes, sizes + rank), Sizes(rank, 1));
  return assign(descriptor, SpatialTransformer{layout.tensor("the transformer")});
}

cudnnStatus_t cudnnSpatialTfGridGeneratorForward(cudnnHandle_t handle,
                                                 cudnnSpatialTransformerDescriptor_t descriptor,
                                                 const void* theta, void* grid) {
  const Call call(handle);
  const SpatialTransformer& transformer = SpatialTransformer::of(descriptor);
  const Tensor in = call.bind("theta", transformer.theta(), theta, Use::Read);
  const Tensor out = call.bind("the grid", grid_for(transformer.y), grid, Use::Write);
  return call.submit("cudnnSpatialTfGridGeneratorForward", [=] { dnn::make_affine_grid(in, out); });
}

cudnnStatus_t cudnnSpatialTfGridGeneratorBackward(cudnnHandle_t handle,
                                                  cudnnSpatialTransformerDescriptor_t descriptor,
                                                  const void* dgrid, void* dtheta) {
  const Call call(handle);
  const SpatialTransformer& transformer = SpatialTransformer::of(descriptor);
  const Tensor in = call.bind("dgrid", grid_for(transformer.y), dgrid, Use::Read);
  const Tensor out = call.bind("dtheta", transformer.theta(), dtheta, Use::Write);
  return call.submit("cudnnSpatialTfGridGeneratorBackward",
                     [=] { dnn::affine_grid_backward(in, out); });
}

cudnnStatus_t cudnnSpatialTfSamplerForward(cudnnHandle_t handle,
                                           cudnnSpatialTransformerDescriptor_t descriptor,
                                           const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                           const void* x, const void* grid, const void* beta,
                                           cudnnTensorDescriptor_t y_descriptor, void* y) {
  const Call call(handle);
  const Tensor in = call.input("x", x_descriptor, x);
  const dnn::Target target = call.blend(alpha, beta, call.output("y", y_descriptor, y));
  require_sampling(descriptor, in, target.output);
  const Tensor points = call.bind("the grid", grid_for(target.output), grid, Use::Read);
  return call.submit("cudnnSpatialTfSamplerForward", [=] { dnn::sample(in, points, target); });
}

cudnnStatus_t cudnnSpatialTfSamplerBackward(cudnnHandle_t handle,
                                            cudnnSpatialTransformerDescriptor_t descriptor,
                                            const void* alpha, cudnnTensorDescriptor_t x_descriptor,
                                            const void* x, const void* beta,
                                            cudnnTensorDescriptor_t dx_descriptor, void* dx,
                                            const void* grid_alpha,
                                            cudnnTensorDescriptor_t dy_descriptor, const void* dy,
                                            const void* grid, const void* grid_beta, void* dgrid) {
  const Call call(handle);
  const dnn::Target to_x = call.blend(alpha, beta, call.output("dx", dx_descriptor, dx));
  const Tensor in = call.input_like(to_x.output, "x", x_descriptor, x);
  const Tensor gradient = call.input("dy", dy_descriptor, dy);
  require_sampling(descriptor, in, gradient);
  const Tensor points = call.bind("the grid", grid_for(gradient), grid, Use::Read);
  const dnn::Target to_grid =
      call.blend(grid_alpha, grid_beta, call.bind("dgrid", points, dgrid, Use::Write));
  return call.submit("cudnnSpatialTfSamplerBackward",
                     [=] { dnn::sample_backward(in, points, gradient, to_x, to_grid); });
}

}  // namespace softwarp::api::cudnn
