#include "api/runtime12/declarations.h"
#include "api/translation/textures/runtime_textures.h"
#include "device/textures/texture_objects.h"

namespace softwarp::api::runtime12 {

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

}  // namespace softwarp::api::runtime12
