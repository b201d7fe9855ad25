#pragma once

#include "device/context.h"

namespace softwarp::api {

/// Throws PeerAccessUnsupported unless one card can reach the other.
void require_peers(const device::Device& device, const device::Device& peer);

/// Lets the context's kernels touch the peer's memory, or stops them. Throws CUDA's errors.
void enable_peer_access(const device::Context& context, const device::Context& peer);
void disable_peer_access(const device::Context& context, const device::Context& peer);

}  // namespace softwarp::api
