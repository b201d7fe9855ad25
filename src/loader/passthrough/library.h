#pragma once

#include "observe/trace/site.h"

// What the pass-through library, which is loaded beside the program, offers to the audit library.
namespace softwarp::loader {

inline constexpr const char* kPassThroughLibrary = "libsoftwarp_passthrough.so";
/// Both have a folder of their own, so that their search path leads to none of Softwarp's
/// libraries.
inline constexpr const char* kPassThroughAudit = "cudawrap/libsoftwarp_passthrough_audit.so";

}  // namespace softwarp::loader

extern "C" {
/// Returns the target for `site`'s jump from now on: the tracer, or the real function.
const void* softwarp_wrap_site(softwarp::observe::trace::Site* site);

/// A handle of the shared runtime that takes over from a static one. Ends the process without one.
void* softwarp_open_runtime(int major);
}
