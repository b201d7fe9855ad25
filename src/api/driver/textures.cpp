#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "device/textures/array_limits.h"
#include "device/textures/arrays.h"
#include "device/textures/texture_objects.h"

namespace softwarp::api::driver {

CUresult cuTexObjectCreate(CUtexObject* result, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  device::Context& context = driver_context();
  require_non_null(result, "pTexObject");
  *result =
      device::create_texture(context, in(resource, "pResDesc"), in(sampling, "pTexDesc"), view);
  return CUDA_SUCCESS;
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
  device::destroy_texture_object(driver_context(), texture, device::TextureKind::Texture);
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject texture) {
  out(resource, "pResDesc") =
      device::get_texture_object(driver_context(), texture, device::TextureKind::Texture)->resource;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampling, CUtexObject texture) {
  out(sampling, "pTexDesc") =
      device::get_texture_object(driver_context(), texture, device::TextureKind::Texture)->sampling;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject texture) {
  const auto found =
      device::get_texture_object(driver_context(), texture, device::TextureKind::Texture)->view;
  if (!found) throw Error(Status::InvalidValue, "texObject has no resource view").quiet();
  out(view, "pResViewDesc") = *found;
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectCreate(CUsurfObject* result, const CUDA_RESOURCE_DESC* resource) {
  device::Context& context = driver_context();
  require_non_null(result, "pSurfObject");
  *result = device::create_surface(context, in(resource, "pResDesc"));
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) {
  device::destroy_texture_object(driver_context(), surface, device::TextureKind::Surface);
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject surface) {
  out(resource, "pResDesc") =
      device::get_texture_object(driver_context(), surface, device::TextureKind::Surface)->resource;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels,
                                            CUdevice ordinal) {
  const machine::Profile& profile = device::Process::get().device(ordinal).profile();
  (void)device::array_element_bytes(format, channels);
  out(width, "maxWidthInElements") = device::array_limits(profile).linear.x;
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
