#pragma once

#include <memory>

#include "device/streams/stream.h"

// A context's default streams, created on first use and again after a reset. Both lookups throw
// Error(ContextIsDestroyed) for a context that is not active.
namespace softwarp::device {

[[nodiscard]] std::shared_ptr<Stream> legacy_stream(const Context& context);
/// The calling thread's.
[[nodiscard]] std::shared_ptr<Stream> per_thread_stream(const Context& context);

/// For a context that is being deactivated.
void destroy_legacy_stream(const Context& context);

}  // namespace softwarp::device
