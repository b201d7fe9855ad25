#include "device/allocation/peers.h"

#include "support/error.h"

namespace softwarp::device {

void require_peers(const Device& device, const Device& peer) {
  if (!machine::can_access_peer(device.card(), peer.card())) {
    throw Error(Status::PeerAccessUnsupported, "device {} cannot access device {}",
                device.ordinal(), peer.ordinal())
        .quiet();
  }
}

void enable_peer_access(const Context& context, const Context& peer) {
  require_peers(context.device(), peer.device());
  if (!context.memory().enable_peer(peer.memory())) {
    throw Error(Status::PeerAccessAlreadyEnabled, "peer access to device {} is already enabled",
                peer.device().ordinal())
        .quiet();
  }
}

void disable_peer_access(const Context& context, const Context& peer) {
  if (peer.active()) {
    // Queued kernels were launched with the access, and it is checked as they run.
    context.drain();
    if (context.memory().disable_peer(peer.memory())) return;
  }
  throw Error(Status::PeerAccessNotEnabled, "peer access to device {} is not enabled",
              peer.device().ordinal())
      .quiet();
}

}  // namespace softwarp::device
