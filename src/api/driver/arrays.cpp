#include "device/textures/arrays.h"
#include "api/arguments/handles.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {

CUresult cuArray3DCreate(CUarray* result, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  device::Context& context = driver_context();
  require_non_null(result, "pHandle");
  *result = static_cast<CUarray>(device::create_array(context, in(shape, "pAllocateArray")));
  return CUDA_SUCCESS;
}

CUresult cuArrayCreate(CUarray* result, const CUDA_ARRAY_DESCRIPTOR* shape) {
  require_non_null(shape, "pAllocateArray");
  const CUDA_ARRAY3D_DESCRIPTOR flat{shape->Width,  shape->Height,      0,
                                     shape->Format, shape->NumChannels, 0};
  return driver::cuArray3DCreate(result, &flat);
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
  out(shape, "pArrayDescriptor") = device::get_array(array)->descriptor;
  return CUDA_SUCCESS;
}

CUresult cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR* shape, CUarray array) {
  const CUDA_ARRAY3D_DESCRIPTOR full = device::get_array(array)->descriptor;
  require(full.Depth == 0, "hArray is a 3D array; call cuArray3DGetDescriptor");
  out(shape, "pArrayDescriptor") = {full.Width, full.Height, full.Format, full.NumChannels};
  return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array) {
  device::destroy_array(driver_context(), array);
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* result, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                unsigned levels) {
  device::Context& context = driver_context();
  require_non_null(result, "pHandle");
  *result = static_cast<CUmipmappedArray>(
      device::create_mipmap(context, in(shape, "pMipmappedArrayDesc"), levels));
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray* result, CUmipmappedArray mipmap, unsigned level) {
  out(result, "pLevelArray") = static_cast<CUarray>(device::mipmap_level(mipmap, level));
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap) {
  device::destroy_mipmap(driver_context(), mipmap);
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
