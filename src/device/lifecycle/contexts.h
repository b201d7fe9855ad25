#pragma once

#include "device/contexts/context.h"

// Operations on a context as a whole, which involve its captures, streams, events and modules.
namespace softwarp::device {

/// cuCtxSynchronize: waits for all streams, flushes printf, and throws the sticky error.
void synchronize_context(const Context& context);

// Device's members of the same names. Each first waits for the work of a context that it ends.
void release_primary(Device& device);
void reset_primary(Device& device);
void destroy_context(Context& context);

}  // namespace softwarp::device
