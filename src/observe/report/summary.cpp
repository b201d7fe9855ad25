#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "observe/report/format.h"
#include "observe/report/report.h"

namespace softwarp::observe {
namespace {

constexpr size_t kMostNamed = 10;
constexpr size_t kMostFaults = 3;

uint64_t total(const std::map<std::string, Traffic>& traffic, std::string_view left_out) {
  uint64_t count = 0;
  for (const auto& [name, each] : traffic) count += name == left_out ? 0 : each.count;
  return count;
}

template <class Entry>
uint64_t total(const std::vector<Entry>& entries) {
  uint64_t count = 0;
  for (const Entry& entry : entries) count += entry.count;
  return count;
}

/// Adds ", 3 copies", unless there are none.
void add_count(std::string& line, uint64_t count, std::string_view noun) {
  if (count != 0) line += ", " + pluralize(count, noun);
}

std::string device_line(const DeviceReport& device) {
  std::string line =
      fmt::format("GPU {} ({}): peak {} of {}", device.index, device.name,
                  bytes_text(device.used_memory_peak), bytes_text(device.total_memory));
  add_count(line, total(device.allocations, "internal"), "allocation");
  add_count(line, total(device.copies, "memset"), "copy");
  add_count(line, device.kernel_launches, "launch");
  if (device.gemm_flops != 0) line += fmt::format(", {} of GEMM", flops_text(device.gemm_flops));
  add_count(line, total(device.collectives), "collective");
  uint64_t exchanged = 0;
  for (const Collective& each : device.collectives) exchanged += each.bytes;
  if (exchanged != 0) line += " of " + bytes_text(exchanged);
  return line;
}

void add_failure(std::vector<std::string>& lines, const DeviceReport& device) {
  const FailedRequest* last = last_failure(device);
  if (last == nullptr) return;
  const uint64_t count = total(device.failed_requests);
  lines.push_back("out of memory: " + failure_text(*last, device));
  if (count > 1) lines.back() += fmt::format(" ({} failed)", pluralize(count, "request"));
}

/// Some of a run's refusals.
class Refusals {
 public:
  template <class Filter>
  Refusals(const Report& report, Filter wanted) {
    for (const Refusal& refusal : report.refused_calls) {
      if (!wanted(refusal)) continue;
      count_ += refusal.count;
      if (names_.size() <= kMostNamed && std::ranges::count(names_, refusal.name) == 0) {
        names_.push_back(refusal.name);
      }
    }
  }

  explicit operator bool() const { return !names_.empty(); }
  [[nodiscard]] std::string calls() const { return pluralize(count_, "call"); }

  [[nodiscard]] std::string names() const {
    std::string text = names_.front();
    for (size_t i = 1; i < names_.size(); ++i) {
      text += i < kMostNamed ? ", " + names_[i] : " and more";
    }
    return text;
  }

 private:
  uint64_t count_ = 0;
  std::vector<std::string> names_;
};

void add_refusals(std::vector<std::string>& lines, const Report& report) {
  const Refusals queries(report, [](const Refusal& each) { return !each.dropped; });
  if (queries) lines.push_back(fmt::format("refused {}: {}", queries.calls(), queries.names()));
  const Refusals allowed(report, [](const Refusal& each) { return each.dropped && each.allowed; });
  if (allowed) {
    lines.push_back(
        fmt::format("refused {} that --allow accepts: {}", allowed.calls(), allowed.names()));
  }
  if (const auto line = dropped_work_line(report)) lines.push_back(*line);
}

void add_faults(std::vector<std::string>& lines, const std::vector<Fault>& faults) {
  uint64_t left = total(faults);
  for (const Fault& fault : std::span(faults).first(std::min(faults.size(), kMostFaults))) {
    lines.push_back(fmt::format("fault on GPU {}, with CUDA error {}: {}", fault.device, fault.code,
                                fault.message));
    --left;
  }
  if (left != 0) lines.push_back("and " + pluralize(left, "more fault"));
}

}  // namespace

std::vector<std::string> describe(const Finding& finding) {
  std::vector<std::string> lines{
      fmt::format("{}: {}: {}", finding.severity, finding.kind, finding.message)};
  if (!finding.source.empty()) lines.push_back("  at " + finding.source);
  if (!finding.block.empty()) {
    lines.push_back(fmt::format("  in kernel '{}', block {}", finding.kernel, finding.block));
    if (!finding.thread.empty()) lines.back() += ", thread " + finding.thread;
  } else if (!finding.kernel.empty()) {
    lines.push_back("  in " + finding.kernel);
  }
  if (!finding.launched_at.empty()) lines.push_back("  launched by " + finding.launched_at);
  if (!finding.other.empty()) lines.push_back("  other side: " + finding.other);
  if (!finding.missing.empty()) lines.push_back("  missing: " + finding.missing);
  if (!finding.allocation.empty()) lines.push_back("  memory: " + finding.allocation);
  if (!finding.allocated_at.empty()) lines.push_back("  allocated by " + finding.allocated_at);
  return lines;
}

std::optional<std::string> dropped_work_line(const Report& report) {
  const Refusals dropped(report, [](const Refusal& each) { return each.dropped && !each.allowed; });
  if (!dropped) return std::nullopt;
  return fmt::format(
      "results may be wrong: refused {} that a card would have run: {}; this fails the run, "
      "unless --allow NAME accepts each",
      dropped.calls(), dropped.names());
}

std::string findings_line(const Report& report) {
  const std::vector<Finding>& findings = report.findings;
  const auto errors = std::ranges::count(findings, "error", &Finding::severity);
  std::string line = fmt::format("--check found {} and {}", pluralize(errors, "error"),
                                 pluralize(findings.size() - errors, "warning"));
  if (!findings.empty()) line += ", which happened " + pluralize(total(findings), "time");
  if (!report.suppressed.empty()) {
    line += fmt::format("; {} suppressed", pluralize(report.suppressed.size(), "finding"));
  }
  if (report.processes.empty()) line += "; no process used CUDA";
  return line;
}

std::vector<std::string> strict_failures(const Report& report) {
  std::vector<std::string> reasons;
  const Refusals others(report, [](const Refusal& each) { return !each.dropped && !each.allowed; });
  if (others) reasons.push_back(fmt::format("refused {}: {}", others.calls(), others.names()));
  if (!report.faults.empty()) reasons.push_back(pluralize(total(report.faults), "kernel fault"));
  const auto has_worked = [](const DeviceReport& device) {
    return device.kernel_launches != 0 || device.library_launches != 0 || !device.copies.empty();
  };
  if (report.bridged_operators.empty() && std::ranges::none_of(report.devices, has_worked)) {
    reasons.emplace_back("no card did any work");
  }
  for (std::string& reason : reasons) reason.insert(0, "--strict fails the run: ");
  return reasons;
}

std::vector<std::string> summarize(const Report& report) {
  std::string head = fmt::format("{} used CUDA in {:.2f} s",
                                 pluralize(total(report.processes), "process"), report.seconds);
  add_count(head, total(report.library_calls), "library call");
  add_count(head, total(report.bridged_operators), "bridged operator");
  if (report.ending.state != "exited" || report.ending.status.value_or(0) != 0) {
    head += "; the program " + ending_text(report.ending);
  }
  std::vector<std::string> lines{head};
  for (const DeviceReport& device : report.devices) {
    if (device.used()) lines.push_back(device_line(device));
    if (!report.dry) add_failure(lines, device);
  }
  add_faults(lines, report.faults);
  add_refusals(lines, report);
  if (report.checked) lines.push_back(findings_line(report));
  if (report.dry) {
    lines.push_back(fmt::format("dry run: {}: {}", report.dry->verdict, report.dry->reason));
    for (const std::string& warning : report.dry->warnings) lines.push_back("dry run: " + warning);
  }
  return lines;
}

}  // namespace softwarp::observe
