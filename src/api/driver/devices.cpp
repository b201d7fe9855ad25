#include <algorithm>

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/translation/devices/device_attributes.h"
#include "device/allocation/peers.h"

namespace softwarp::api::driver {
namespace {

const machine::Card& card(CUdevice ordinal) {
  return device::Process::get().device(ordinal).card();
}

}  // namespace

CUresult cuDeviceGet(CUdevice* result, int ordinal) {
  out(result, "device") = device::Process::get().device(ordinal).ordinal();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  out(count, "count") = device::Process::get().device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice ordinal) {
  write_text(card(ordinal).profile.name, name, capacity);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice ordinal) {
  std::ranges::copy(card(ordinal).uuid, out(uuid, "uuid").bytes);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice ordinal) {
  out(bytes, "bytes") = card(ordinal).profile.memory_bytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice ordinal) {
  out(value, "pi") = device_attribute(card(ordinal), attribute);
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice ordinal) {
  const machine::Profile& profile = card(ordinal).profile;
  require_non_null(major, "major");
  require_non_null(minor, "minor");
  *major = static_cast<int>(profile.major);
  *minor = static_cast<int>(profile.minor);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetProperties(CUdevprop* properties, CUdevice ordinal) {
  const auto get = [&](CUdevice_attribute name) { return device_attribute(card(ordinal), name); };
  out(properties, "prop") = {
      .maxThreadsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .maxThreadsDim = {get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .maxGridSize = {get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                      get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                      get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .sharedMemPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .totalConstantMemory = get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
      .SIMDWidth = get(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .memPitch = get(CU_DEVICE_ATTRIBUTE_MAX_PITCH),
      .regsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
      .clockRate = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
      .textureAlign = get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
  };
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* text, int capacity, CUdevice ordinal) {
  write_text(card(ordinal).pci.text(), text, capacity);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice* result, const char* text) {
  out(result, "dev") = device_at(text);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetExecAffinitySupport(int* supported, CUexecAffinityType type, CUdevice ordinal) {
  card(ordinal);
  require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, "invalid execution affinity type {}",
          static_cast<int>(type));
  out(supported, "pi") = 0;  // Execution affinity needs MPS.
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* result, CUdevice ordinal, CUdevice peer) {
  out(result, "canAccessPeer") = machine::can_access_peer(card(ordinal), card(peer)) ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice source,
                                 CUdevice destination) {
  out(value, "value") = peer_attribute(card(source), card(destination), attribute);
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  const device::Context& context = driver_context();
  require_no_flags(flags);
  require(peer != context.handle(), Status::InvalidContext, "peerContext is the current context");
  device::enable_peer_access(context, to_context(peer));
  return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  const device::Context& context = driver_context();
  device::disable_peer_access(context, to_context(peer));
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
