#include "observe/tracer.h"

#include <unistd.h>

#include "device/base/dry_run.h"
#include "device/base/listener.h"
#include "device/contexts/context.h"
#include "device/contexts/process.h"
#include "device/modules/function.h"
#include "device/streams/finished_work.h"
#include "observe/direction.h"
#include "observe/report/trace_owner.h"
#include "observe/trace/calls.h"
#include "observe/trace/events.h"
#include "observe/trace/json_string.h"
#include "support/clock.h"
#include "support/environment.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

using trace::Event;
using trace::Span;

void write_size(Event& event, std::string_view key, const Dim3& size) {
  (((event << key << ":[").number(size.x) << ",").number(size.y) << ",").number(size.z) << "]";
}

void record(const device::KernelLaunch& kernel, const Span& span) {
  // Demangling is slow, and a kernel is often launched many times in a row.
  thread_local std::string symbol;
  thread_local std::string name;
  if (symbol != kernel.function->info().name) {
    symbol = kernel.function->info().name;
    name = trace::escape_json(demangle(symbol));
  }
  Event event("kernel", name, span);
  write_size(event, R"("grid")", kernel.launch.grid);
  write_size(event, R"(,"block")", kernel.launch.block);
  (event << R"(,"dynamic_shared_bytes":)").number(kernel.launch.dynamic_shared_bytes);
  event.record();
}

void record_transfer(std::string_view name, uint64_t bytes, const Span& span) {
  Event event("copy", name, span);
  (event << R"("bytes":)").number(bytes);
  event.record();
}

void record(const device::Copy& copy, const Span& span) {
  record_transfer(direction_of(copy).name, copy.extent.bytes(), span);
}

void record(const device::Fill& fill, const Span& span) {
  record_transfer("memset", fill.extent.bytes(), span);
}

void record(const device::LibraryCall& call, const Span& span) {
  // A GEMM that a dry run skipped has no FLOP rate.
  if (!call.gemm || device::dry_run())
    return Event("library", trace::escape_json(call.name), span).record();
  const auto [type, m, n, k, count, complex] = *call.gemm;
  trace::record_gemm(call.name, {type, m, n, k, count, complex}, span);
}

void record(const device::HostCall& /*call*/, const Span& span) {
  Event("host", "host function", span).record();
}

void record(const device::StreamMemOps& /*operations*/, const Span& span) {
  Event("host", "wait for or write a value", span).record();
}

class Tracer final : public device::Listener {
 public:
  [[nodiscard]] bool times_work() const override { return true; }

  void ran(const device::Context& context, const device::FinishedWork& done) override {
    const uint64_t track = trace::stream_track(context.device().ordinal(), done.stream,
                                               "stream " + std::to_string(done.stream));
    const Span span{track, done.begin_ns, done.end_ns};
    std::visit([&](const auto& step) { record(step, span); }, done.work);
  }

  void bridged(std::string_view name) override {
    const uint64_t now = now_ns();
    Event("operator", trace::escape_json(name), {trace::thread_track(), now, now}).record();
  }

  std::string path;
  pid_t owner = 0;  ///< Of the trace, if it is this process or the one that it was forked from.
};

// After the report's summary.
[[gnu::destructor(101)]] void stop_tracing() {
  if (!trace::recording()) return;
  trace::stop_spooling();
  const auto& tracer = device::global<Tracer>();
  if (tracer.owner == getpid()) end_trace(tracer.path);
}

}  // namespace

void start_tracing() {
  if (const std::string_view given = env::kTrace.text(); !given.empty()) {
    auto& tracer = device::global<Tracer>();
    tracer.path = check_trace_path(given);
    env::kTrace.set(tracer.path.c_str());  // The program may change its directory.
    if (begin_trace(tracer.path)) tracer.owner = getpid();
    trace::record_to(tracer.path);
    device::add_listener(tracer);
  }
  trace::start_tracing_calls();
}

}  // namespace softwarp::observe
