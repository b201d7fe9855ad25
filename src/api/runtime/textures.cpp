#include "api/runtime/declarations.h"
#include "api/runtime/via_driver.h"
#include "api/translation/textures/runtime_textures.h"
#include "device/textures/texture_objects.h"

namespace softwarp::api::runtime {

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* result, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling,
                                    const cudaResourceViewDesc* view) {
  create_texture(result, resource, sampling, view);
  return cudaSuccess;
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource,
                                             cudaTextureObject_t texture) {
  out(resource, "pResDesc") = resource_of(texture, device::TextureKind::Texture);
  return cudaSuccess;
}

cudaError_t cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc* view,
                                                 cudaTextureObject_t texture) {
  out(view, "pResViewDesc") = view_of(texture);
  return cudaSuccess;
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* result, const cudaResourceDesc* resource) {
  create_surface(result, resource);
  return cudaSuccess;
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource,
                                             cudaSurfaceObject_t surface) {
  out(resource, "pResDesc") = resource_of(surface, device::TextureKind::Surface);
  return cudaSuccess;
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* sampling,
                                            cudaTextureObject_t texture) {
  out(sampling, "pTexDesc") = to_runtime_sampling(
      device::get_texture_object(runtime_context(), texture, device::TextureKind::Texture)
          ->sampling);
  return cudaSuccess;
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return via_context(driver::cuTexObjectDestroy, texture);
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return via_context(driver::cuSurfObjectDestroy, surface);
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* width,
                                                 const cudaChannelFormatDesc* channels,
                                                 int ordinal) {
  const auto [format, count] = to_element_format(in(channels, "fmtDesc"));
  return via_driver(driver::cuDeviceGetTexture1DLinearMaxWidth, width, format, count, ordinal);
}

}  // namespace softwarp::api::runtime
