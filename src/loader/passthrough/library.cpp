#include "loader/passthrough/library.h"

#include "loader/cudawrap/cudawrap.h"
#include "loader/fatal_error.h"
#include "loader/passthrough/gemm_timer.h"
#include "observe/trace/calls.h"
#include "observe/trace/events.h"
#include "observe/trace/signature.h"
#include "support/environment.h"

namespace trace = softwarp::observe::trace;

namespace {

[[gnu::constructor]] void start() {
  if (const char* path = softwarp::env::kPassThroughTrace.find()) trace::record_to(path);
  trace::start_tracing_calls();
}

[[gnu::destructor]] void stop() { trace::stop_spooling(); }

}  // namespace

const void* softwarp_wrap_site(trace::Site* site) {
  // Without a prototype there is no knowing how much of the stack the call takes.
  if (!softwarp_tracing || !trace::has_signature(site->key)) return site->target;
  if (trace::recording()) softwarp::loader::time_gemms(trace::signature_of(*site));
  return reinterpret_cast<const void*>(&softwarp_traced_entry);
}

void* softwarp_open_runtime(int major) {
  void* handle = cudawrap_open(CUDAWRAP_CUDART, major);
  if (handle != nullptr) return handle;
  softwarp::loader::fatal_error("a static runtime is traced through the shared one: %s",
                                cudawrap_error());
}
