#pragma once

#include "device/contexts/context.h"

// Peer access between contexts. The errors are quiet, because programs try every pair of devices.
namespace softwarp::device {

/// Throws PeerAccessUnsupported unless one card can reach the other.
void require_peers(const Device& device, const Device& peer);

/// Lets the context's kernels touch the peer's memory, or stops them. Throws CUDA's errors.
void enable_peer_access(const Context& context, const Context& peer);
void disable_peer_access(const Context& context, const Context& peer);

}  // namespace softwarp::device
