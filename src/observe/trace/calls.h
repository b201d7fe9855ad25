#pragma once

#include "observe/trace/site.h"

namespace softwarp::observe::trace {

/// Sends calls through the tracer if events are being recorded, or if SOFTWARP_LOG asks for calls.
void watch_calls();

using Caller = void (*)(const Site& site, Frame& frame);

/// Has every call made by `own`, traced or not. It comes before watch_calls().
void make_calls_through(Caller own);

/// While one lives, its thread's calls are Softwarp's own, and are only forwarded.
class Unwatched {
 public:
  Unwatched();
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;
  ~Unwatched();
};

}  // namespace softwarp::observe::trace
