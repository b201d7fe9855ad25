#include "api/translation/memory/fills.h"
#include "api/arguments/handles.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {
namespace {

template <class Element>
FillDescription rows(CUdeviceptr address, size_t pitch, Element value, size_t width,
                     size_t height) {
  return {.address = address,
          .value = value,
          .element_bytes = sizeof(Element),
          .width = width,
          .height = height,
          .pitch = pitch};
}

}  // namespace

CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t count) {
  fill_sync(driver_context(), rows(address, 0, value, count, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream) {
  fill_async(driver_context(), stream, rows(address, 0, value, count, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D8(CUdeviceptr address, size_t pitch, unsigned char value, size_t width,
                      size_t height) {
  fill_sync(driver_context(), rows(address, pitch, value, width, height));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D8Async(CUdeviceptr address, size_t pitch, unsigned char value, size_t width,
                           size_t height, CUstream stream) {
  fill_async(driver_context(), stream, rows(address, pitch, value, width, height));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD16(CUdeviceptr address, unsigned short value, size_t count) {
  fill_sync(driver_context(), rows(address, 0, value, count, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD16Async(CUdeviceptr address, unsigned short value, size_t count,
                          CUstream stream) {
  fill_async(driver_context(), stream, rows(address, 0, value, count, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D16(CUdeviceptr address, size_t pitch, unsigned short value, size_t width,
                       size_t height) {
  fill_sync(driver_context(), rows(address, pitch, value, width, height));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D16Async(CUdeviceptr address, size_t pitch, unsigned short value, size_t width,
                            size_t height, CUstream stream) {
  fill_async(driver_context(), stream, rows(address, pitch, value, width, height));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD32(CUdeviceptr address, unsigned value, size_t count) {
  fill_sync(driver_context(), rows(address, 0, value, count, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
  fill_async(driver_context(), stream, rows(address, 0, value, count, 1));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D32(CUdeviceptr address, size_t pitch, unsigned value, size_t width,
                       size_t height) {
  fill_sync(driver_context(), rows(address, pitch, value, width, height));
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D32Async(CUdeviceptr address, size_t pitch, unsigned value, size_t width,
                            size_t height, CUstream stream) {
  fill_async(driver_context(), stream, rows(address, pitch, value, width, height));
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
