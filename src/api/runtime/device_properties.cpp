#include "api/translation/devices/device_properties.h"

#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"

namespace softwarp::api::runtime {
namespace {

void describe(cudaDeviceProp& p, int ordinal) {
  const machine::Card& card = device::Process::initialize().device(ordinal).card();
  const auto get = [&](CUdevice_attribute attribute) { return device_attribute(card, attribute); };
  fill_properties(p, card, get);
  p.deviceNumaConfig = get(CU_DEVICE_ATTRIBUTE_NUMA_CONFIG);
  p.deviceNumaId = get(CU_DEVICE_ATTRIBUTE_NUMA_ID);
  p.mpsEnabled = get(CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
  p.hostNumaId = get(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
  p.gpuPciDeviceID = get(CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID);
  p.gpuPciSubsystemID = get(CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID);
  p.hostNumaMultinodeIpcSupported = get(CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED);
}

}  // namespace

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  describe(out(properties, "prop"), ordinal);
  return cudaSuccess;
}

cudaError_t cudaChooseDevice(int* ordinal, const cudaDeviceProp* wanted) {
  out(ordinal, "device") =
      choose_device(in(wanted, "prop"), [](cudaDeviceProp& p, int each) { describe(p, each); });
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
