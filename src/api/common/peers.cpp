#include "api/common/peers.h"

#include "api/common/allocations.h"

namespace softwarp::api {

void require_peers(const device::Device& device, const device::Device& peer) {
  if (!machine::can_access_peer(device.card(), peer.card())) {
    throw Error(Status::PeerAccessUnsupported);
  }
}

void enable_peer_access(const device::Context& context, const device::Context& peer) {
  require_peers(context.device(), peer.device());
  if (!context.memory().enable_peer(peer.memory())) throw Error(Status::PeerAccessAlreadyEnabled);
}

void disable_peer_access(const device::Context& context, const device::Context& peer) {
  if (!peer.active()) throw Error(Status::PeerAccessNotEnabled);
  // Kernels that are already queued were launched with the access, and look for it as they run.
  drain(context);
  if (!context.memory().disable_peer(peer.memory())) throw Error(Status::PeerAccessNotEnabled);
}

}  // namespace softwarp::api
