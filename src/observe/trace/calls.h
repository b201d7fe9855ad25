#pragma once

#include "observe/trace/site.h"

// Logs and records API calls.
namespace softwarp::observe::trace {

/// Sends calls through the tracer if events are being recorded, or if SOFTWARP_LOG asks for calls.
void start_tracing_calls();

/// A scope in which this thread's calls are Softwarp's own, and are forwarded without tracing.
class UntracedScope {
 public:
  UntracedScope();
  UntracedScope(const UntracedScope&) = delete;
  UntracedScope& operator=(const UntracedScope&) = delete;
  ~UntracedScope();
};

}  // namespace softwarp::observe::trace
