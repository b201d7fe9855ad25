#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "api/translation/devices/device_attributes.h"
#include "device/allocation/peers.h"

namespace softwarp::api::runtime {
namespace {

const machine::Card& card(int ordinal) {
  return device::Process::initialize().device(ordinal).card();
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  out(count, "count") = 0;  // What a program reads if there is no device.
  *count = device::Process::initialize().device_count();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  out(value, "value") = device_attribute(card(ordinal), static_cast<CUdevice_attribute>(attribute));
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int capacity, int ordinal) {
  write_text(card(ordinal).pci.text(), text, capacity);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetByPCIBusId(int* ordinal, const char* text) {
  device::Process::initialize();
  out(ordinal, "device") = device_at(text);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* result, int ordinal, int peer) {
  out(result, "canAccessPeer") = machine::can_access_peer(card(ordinal), card(peer)) ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int source,
                                      int destination) {
  out(value, "value") = peer_attribute(card(source), card(destination),
                                       static_cast<CUdevice_P2PAttribute>(attribute));
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int ordinal, unsigned flags) {
  const device::Context& context = runtime_context();
  device::Device& peer = device::Process::get().device(ordinal);
  require_no_flags(flags);
  require(&peer != &context.device(), Status::InvalidDevice, "peerDevice {} is the current device",
          ordinal);
  device::require_peers(context.device(), peer);
  device::enable_peer_access(context, peer.primary_for_runtime());
  return cudaSuccess;
}

cudaError_t cudaDeviceDisablePeerAccess(int ordinal) {
  const device::Context& context = runtime_context();
  device::disable_peer_access(context, device::Process::get().device(ordinal).primary_context());
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
