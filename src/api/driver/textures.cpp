#include "api/common/textures.h"

#include "api/common/arrays.h"
#include "api/common/device_attributes.h"
#include "api/common/handles.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {

CUresult cuTexObjectCreate(CUtexObject* result, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  device::Context& context = driver_context();
  require_non_null(result, "pTexObject");
  *result = create_texture(context, in(resource, "pResDesc"), in(sampling, "pTexDesc"), view);
  return CUDA_SUCCESS;
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
  destroy_object(driver_context(), texture, ObjectKind::Texture);
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject texture) {
  out(resource, "pResDesc") = to_object(driver_context(), texture, ObjectKind::Texture)->resource;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampling, CUtexObject texture) {
  out(sampling, "pTexDesc") = to_object(driver_context(), texture, ObjectKind::Texture)->sampling;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC* view, CUtexObject texture) {
  const auto found = to_object(driver_context(), texture, ObjectKind::Texture)->view;
  if (!found) throw Error(Status::InvalidValue, "texObject has no resource view").quiet();
  out(view, "pResViewDesc") = *found;
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectCreate(CUsurfObject* result, const CUDA_RESOURCE_DESC* resource) {
  device::Context& context = driver_context();
  require_non_null(result, "pSurfObject");
  *result = create_surface(context, in(resource, "pResDesc"));
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) {
  destroy_object(driver_context(), surface, ObjectKind::Surface);
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject surface) {
  out(resource, "pResDesc") = to_object(driver_context(), surface, ObjectKind::Surface)->resource;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format format, unsigned channels,
                                            CUdevice ordinal) {
  const machine::Profile& profile = device::Process::get().device(ordinal).profile();
  (void)array_element_bytes(format, channels);
  out(width, "maxWidthInElements") = array_limits(profile).linear.x;
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
