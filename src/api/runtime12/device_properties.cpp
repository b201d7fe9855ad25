#include "api/translation/devices/device_properties.h"

#include <cstddef>
#include <cstring>

#include "api/arguments/handles.h"
#include "api/runtime12/declarations.h"

namespace softwarp::api::runtime12 {
namespace {

void describe(cudaDeviceProp& p, int ordinal) {
  const machine::Card& card = device::Process::initialize().device(ordinal).card();
  const auto get = [&](CUdevice_attribute attribute) { return device_attribute(card, attribute); };
  fill_properties(p, card, get);
  p.clockRate = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  p.deviceOverlap = get(CU_DEVICE_ATTRIBUTE_GPU_OVERLAP);
  p.kernelExecTimeoutEnabled = get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
  p.computeMode = get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
  p.maxTexture1DLinear = get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
  p.memoryClockRate = get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  p.singleToDoublePrecisionPerfRatio =
      get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  p.cooperativeMultiDeviceLaunch = get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH);
}

}  // namespace

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  describe(out(properties, "prop"), ordinal);
  return cudaSuccess;
}

/// The symbol without a version fills CUDA 11's structure, which is the start of CUDA 12's.
cudaError_t cudaGetDeviceProperties_v1(cudaDeviceProp* properties, int ordinal) {
  cudaDeviceProp whole{};
  describe(whole, ordinal);
  std::memcpy(&out(properties, "prop"), &whole, offsetof(cudaDeviceProp, hostRegisterSupported));
  return cudaSuccess;
}

cudaError_t cudaChooseDevice(int* ordinal, const cudaDeviceProp* wanted) {
  out(ordinal, "device") =
      choose_device(in(wanted, "prop"), [](cudaDeviceProp& p, int each) { describe(p, each); });
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime12
