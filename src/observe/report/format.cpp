#include "observe/report/format.h"

#include <fmt/core.h>

#include <cstring>
#include <initializer_list>

namespace softwarp::observe {
namespace {

/// In the largest of `units` that leaves at least 1. The first is `step` times the plain unit.
std::string scaled(double value, double step, std::initializer_list<const char*> units) {
  const char* chosen = "";
  for (const char* unit : units) {
    chosen = unit;
    value /= step;
    if (value < step) break;
  }
  return fmt::format("{:.2f} {}", value, chosen);
}

}  // namespace

std::string bytes_text(uint64_t bytes) {
  if (bytes < 1024) return pluralize(bytes, "byte");
  return scaled(static_cast<double>(bytes), 1024, {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

std::string flops_text(double flops) {
  if (flops < 1000) return fmt::format("{:.0f} FLOP", flops);
  return scaled(flops, 1000, {"kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP"});
}

std::string pluralize(uint64_t count, std::string_view noun) {
  const char* ending = count == 1 ? "" : "s";
  if (count != 1 && (noun.ends_with("ch") || noun.ends_with('s'))) ending = "es";
  if (count != 1 && noun.ends_with('y')) {
    noun.remove_suffix(1);
    ending = "ies";
  }
  return fmt::format("{} {}{}", count, noun, ending);
}

std::string ending_text(const Ending& ending) {
  if (ending.signal) {
    const char* name = sigabbrev_np(*ending.signal);
    return fmt::format("was killed by signal {}{}", *ending.signal,
                       name == nullptr ? "" : fmt::format(" (SIG{})", name));
  }
  if (ending.status) return fmt::format("exited with status {}", *ending.status);
  if (ending.state == "vanished") return "was killed, or ended without exit()";
  return ending.state == "running" ? "was still running" : "exited";
}

const FailedRequest* last_failure(const DeviceReport& device) {
  const FailedRequest* last = nullptr;
  for (const FailedRequest& request : device.failed_requests) {
    if (request.recovered >= request.count) continue;
    if (last == nullptr || request.function != kOthers) last = &request;
  }
  return last;
}

std::string failure_text(const FailedRequest& request, const DeviceReport& device) {
  if (request.function == kOthers) {
    return fmt::format("{} on GPU {}", pluralize(request.count, "further request"), device.index);
  }
  return fmt::format("{} asked for {} on GPU {}, with {} of {} in use", request.function,
                     bytes_text(request.bytes), device.index, bytes_text(request.used),
                     bytes_text(device.total_memory));
}

}  // namespace softwarp::observe
