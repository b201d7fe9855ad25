#include "observe/report/dry_run.h"

#include <fmt/core.h>

#include <algorithm>

#include "observe/report/format.h"

namespace softwarp::observe {
namespace {

std::string peak_text(const Report& report) {
  const auto fullness = [](const DeviceReport& device) {
    return static_cast<double>(device.used_memory_peak) / static_cast<double>(device.total_memory);
  };
  const auto fullest = std::ranges::max_element(report.devices, {}, fullness);
  if (fullest == report.devices.end() || fullest->used_memory_peak == 0) {
    return "no memory of a card was used";
  }
  return fmt::format("the peak is {} of {} on GPU {}", bytes_text(fullest->used_memory_peak),
                     bytes_text(fullest->total_memory), fullest->index);
}

DryRun decide(const Report& report) {
  const Ending& ending = report.ending;
  for (const DeviceReport& device : report.devices) {
    if (const FailedRequest* request = last_failure(device)) {
      return {"does not fit", failure_text(*request, device), 0, {}};
    }
  }
  if (ending.state == "running") return {"fits", "so far " + peak_text(report), 0, {}};
  if (ending.state == "exited" && ending.status.value_or(0) == 0) {
    return {"fits", peak_text(report), 0, {}};
  }
  return {"unknown",
          fmt::format("the program {}; up to there {}", ending_text(ending), peak_text(report)),
          0,
          {}};
}

}  // namespace

DryRun assess_dry_run(const Report& report, uint64_t read_backs) {
  DryRun dry = decide(report);
  dry.read_backs = read_backs;
  dry.warnings.emplace_back("kernels and library math were skipped, so all values are meaningless");
  if (read_backs != 0) {
    dry.warnings.push_back(
        fmt::format("the program read skipped results back {} and got zeros, so the verdict may be "
                    "wrong if they steer what it allocates",
                    pluralize(read_backs, "time")));
  }
  if (std::ranges::any_of(report.devices, [](const DeviceReport& device) {
        return device.allocations.contains("managed");
      })) {
    dry.warnings.emplace_back(
        "managed memory is not part of the peak, and the host's reads of it cannot be counted");
  }
  return dry;
}

}  // namespace softwarp::observe
