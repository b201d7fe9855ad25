// The report as one page of HTML, with its charts in SVG. It has no script.
#include <fmt/core.h>

#include <string_view>

#include "observe/report/chart.h"
#include "observe/report/format.h"
#include "observe/report/report.h"

namespace softwarp::observe {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Softwarp report</title>
<style>
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5b6675; --rule: #dde2e9;
        --paper: #fff; --memory: #2563c9; --bad: #c22d2d; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --faint: #9aa5b4; --rule: #323a46; --paper: #14181e;
          --memory: #6ea5ff; --bad: #ff7b72; }
}
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: var(--ink);
       background: var(--paper); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; margin: 0 0 .5rem; }
h2 { font-size: 1.15rem; margin: 2rem 0 0; }
p { margin: .25rem 0; }
.faint { color: var(--faint); }
.verdict { margin: 1rem 0; padding: .5rem 1rem; border-left: 4px solid var(--memory);
           background: color-mix(in srgb, var(--rule) 40%, transparent); }
.verdict.bad { border-color: var(--bad); }
summary { cursor: pointer; font-weight: 600; margin-top: .5rem; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .5rem; border-bottom: 1px solid var(--rule); text-align: right;
         vertical-align: top; white-space: nowrap; }
th { color: var(--faint); font-weight: normal; }
th:first-child, td:first-child { width: 100%; text-align: left; white-space: normal; }
svg { display: block; width: 100%; height: auto; margin: .5rem 0; font-size: 13px; }
svg text { fill: var(--faint); }
.grid { stroke: var(--rule); }
.memory { fill: var(--memory); fill-opacity: .25; stroke: var(--memory); stroke-width: 1.5;
          stroke-linejoin: round; }
.capacity { stroke: var(--bad); stroke-dasharray: 6 4; }
svg text.capacity { stroke: none; fill: var(--bad); }
svg text.peak { fill: var(--ink); }
</style>
<h1>Softwarp report</h1>
)";

/// A longer table starts folded.
constexpr size_t kLongestOpenTable = 12;

using Cells = std::vector<std::string>;

std::string escape(std::string_view text) {
  std::string html;
  for (const char c : text) {
    switch (c) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      default: html += c;
    }
  }
  return html;
}

std::string paragraph(std::string_view text, std::string_view style = "") {
  return fmt::format("<p class=\"{}\">{}</p>\n", style, escape(text));
}

std::string table_row(const Cells& cells, const char* tag) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) html += fmt::format("<{0}>{1}</{0}>", tag, escape(cell));
  return html + "</tr>\n";
}

/// Nothing if there are no entries.
template <class Entries, class Describe>
std::string table(const char* title, const Cells& heads, const Entries& entries, Describe cells) {
  if (entries.empty()) return {};
  std::string html = fmt::format("<details{}><summary>{}</summary><table>\n{}",
                                 entries.size() <= kLongestOpenTable ? " open" : "", title,
                                 table_row(heads, "th"));
  for (const auto& entry : entries) html += table_row(cells(entry), "td");
  return html + "</table></details>\n";
}

std::string table(const char* title, const char* noun, const std::vector<Count>& counts) {
  return table(title, {noun, "Count"}, counts,
               [](const Count& each) { return Cells{each.name, std::to_string(each.count)}; });
}

std::string table(const char* title, const char* noun, const std::map<std::string, Traffic>& all) {
  return table(title, {noun, "Count", "Size"}, all, [](const auto& each) {
    return Cells{each.first, std::to_string(each.second.count), bytes_text(each.second.bytes)};
  });
}

Cells failure_cells(const FailedRequest& request) {
  return {request.function, bytes_text(request.bytes), bytes_text(request.used),
          std::to_string(request.count), std::to_string(request.recovered)};
}

Cells gemm_cells(const Gemm& gemm) {
  return {gemm.type, fmt::format("{} × {} × {}", gemm.m, gemm.n, gemm.k),
          std::to_string(gemm.batch), std::to_string(gemm.count), flops_text(gemm.flops)};
}

Cells collective_cells(const Collective& each) {
  return {each.name, fmt::format("{} of {}", each.rank, each.ranks), std::to_string(each.count),
          bytes_text(each.bytes)};
}

Cells refusal_cells(const Refusal& refusal) {
  return {refusal.function + ": " + refusal.message, refusal.dropped ? "yes" : "no",
          refusal.allowed ? "yes" : "no", std::to_string(refusal.count)};
}

Cells fault_cells(const Fault& fault) {
  return {fault.message, std::to_string(fault.device), std::to_string(fault.code),
          std::to_string(fault.count)};
}

Cells finding_cells(const Finding& finding) {
  std::string text;
  for (const std::string& line : describe(finding)) text += (text.empty() ? "" : ";") + line;
  return {text, std::to_string(finding.count)};
}

std::string device_section(const DeviceReport& device, double seconds) {
  const std::string figures = fmt::format(
      "Peak {} of {}, and {} in use at the end. {}", bytes_text(device.used_memory_peak),
      bytes_text(device.total_memory), bytes_text(device.used_memory_current), device.uuid);
  return fmt::format("<section><h2>GPU {}: {}</h2>\n", device.index, escape(device.name)) +
         paragraph(figures, "faint") + memory_chart(device, seconds) +
         table("Failed requests", {"Function", "Asked for", "In use", "Count", "Recovered"},
               device.failed_requests, failure_cells) +
         table("Allocations", "Memory", device.allocations) +
         table("Copies", "Direction", device.copies) + table("Launches", "Kernel", device.kernels) +
         table("GEMM", {"Type", "m × n × k", "Batch", "Count", "Work"}, device.gemms, gemm_cells) +
         table("Collectives", {"Function", "Rank", "Count", "Size"}, device.collectives,
               collective_cells) +
         "</section>\n";
}

std::string verdict_box(const DryRun& dry) {
  std::string html =
      fmt::format(R"(<div class="verdict{}"><p><b>Dry run: {}</b>: {}.</p>)",
                  dry.verdict == "fits" ? "" : " bad", escape(dry.verdict), escape(dry.reason));
  for (const std::string& warning : dry.warnings) html += paragraph("Note: " + warning + ".");
  return html + "</div>\n";
}

}  // namespace

std::string to_html(const Report& report) {
  std::string html = kHead;
  html += paragraph(fmt::format("The program {} after {:.2f} s of using CUDA.",
                                ending_text(report.ending), report.seconds));
  if (report.dry) html += verdict_box(*report.dry);
  if (const auto line = dropped_work_line(report)) html += paragraph(*line + ".", "verdict bad");
  if (report.checked) html += paragraph(findings_line(report) + ".");
  html += table("Faults", {"Fault", "GPU", "CUDA error", "Count"}, report.faults, fault_cells);
  std::string unused;
  for (const DeviceReport& device : report.devices) {
    if (device.used()) {
      html += device_section(device, report.seconds);
    } else {
      unused += fmt::format("{} {}", unused.empty() ? "Not used: GPU" : ",", device.index);
    }
  }
  html += "<h2>The whole run</h2>\n";
  if (!unused.empty()) html += paragraph(unused + ".", "faint");
  for (const std::string& note : report.notes) html += paragraph(note + ".");
  return html + table("Findings", {"Finding", "Count"}, report.findings, finding_cells) +
         table("Suppressed findings", "Suppression", report.suppressed) +
         table("Refused calls", {"Call", "Dropped work", "Allowed", "Count"}, report.refused_calls,
               refusal_cells) +
         table("Processes", "Command", report.processes) +
         table("Library calls", "Function", report.library_calls) +
         table("Bridged operators", "Operator", report.bridged_operators) + "</html>\n";
}

}  // namespace softwarp::observe
