// The report's findings in SARIF 2.1.0. Section numbers are those of the OASIS standard.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "observe/report/finding_kinds.h"
#include "observe/report/report.h"
#include "observe/report/source_tree.h"
#include "support/file_name.h"

namespace softwarp::observe {
namespace {

using nlohmann::json;

constexpr const char* kSchema =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// Braces would make placeholders (3.11.5), and square brackets links (3.11.6).
json message(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '{' || c == '}') escaped += c;
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return {{"text", escaped}};
}

std::string percent_encoded(std::string_view path) {
  constexpr std::string_view kUnreserved =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  std::string uri;
  for (const char c : path) {
    uri += kUnreserved.find(c) != std::string_view::npos
               ? std::string(1, c)
               : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

/// A text of a finding that names source lines.
struct Site {
  std::string label;
  std::vector<Frame> frames;
};

/// In the order in which they may serve as the result's location.
std::vector<Site> sites_of(const Finding& finding) {
  std::vector<Site> sites;
  const auto add = [&](std::string_view label, std::string_view text) {
    Site site{fmt::format("{}{}", label, text), frames_in(text)};
    std::erase_if(site.frames, [](const Frame& frame) { return frame.line == 0; });
    for (Frame& frame : site.frames) {
      if (frame.function.empty()) frame.function = finding.kernel;
    }
    if (!site.frames.empty()) sites.push_back(std::move(site));
  };
  add("at ", finding.source);
  add("launched by ", finding.launched_at);
  add("other side: ", finding.other);
  add("allocated by ", finding.allocated_at);
  add("memory: ", finding.allocation);  // It may say where the memory was freed.
  return sites;
}

json location(std::string_view path, uint32_t line, bool in_tree) {
  json artifact{{"uri", percent_encoded(path)}};
  if (in_tree) artifact["uriBaseId"] = "%SRCROOT%";
  return {
      {"physicalLocation", {{"artifactLocation", artifact}, {"region", {{"startLine", line}}}}}};
}

struct Place {
  json location;
  bool in_tree = false;
};

/// The innermost frame in the user's own files, since a library's header cannot be annotated.
Place locate(const Site& site, const SourceTree& tree) {
  for (const Frame& frame : site.frames) {
    if (const auto path = tree.find(frame)) return {location(*path, frame.line, true), true};
  }
  return {location(file_name(site.frames.front().file), site.frames.front().line, false)};
}

json result(const Finding& finding, const SourceTree& tree, std::string_view program) {
  std::vector<std::string> lines = describe(finding);
  lines.front() = finding.message.empty() ? "findings past the report's limit" : finding.message;
  json value{{"ruleId", finding.kind},
             {"level", finding.severity == "warning" ? "warning" : "error"},
             {"message", message(fmt::format("{}", fmt::join(lines, "\n")))},
             {"occurrenceCount", std::max<uint64_t>(finding.count, 1)}};

  const std::vector<Site> sites = sites_of(finding);
  std::vector<Place> places;
  places.reserve(sites.size());
  for (const Site& site : sites) places.push_back(locate(site, tree));
  auto primary = std::ranges::find(places, true, &Place::in_tree);
  if (primary == places.end()) primary = places.begin();
  // GitHub refuses a whole log if one result has no physical location.
  json own = places.empty() ? location(program, 1, false) : primary->location;
  if (!finding.kernel.empty()) {
    own["logicalLocations"] = {{{"fullyQualifiedName", finding.kernel}, {"kind", "function"}}};
  }
  value["locations"] = json::array({own});
  for (size_t i = 0; i < places.size(); ++i) {
    if (&places[i] == &*primary) continue;
    places[i].location["id"] = i + 1;
    places[i].location["message"] = message(sites[i].label);
    value["relatedLocations"].push_back(places[i].location);
  }
  return value;
}

json rules(const std::vector<Finding>& findings) {
  json all = json::array();
  std::set<std::string_view> listed;
  for (const Finding& finding : findings) {
    if (!listed.insert(finding.kind).second) continue;
    const FindingKind* kind = find_kind(finding.kind);
    const json description = message(kind != nullptr ? kind->description : "Other findings");
    all.push_back({{"id", finding.kind},
                   {"shortDescription", description},
                   {"fullDescription", description},
                   {"help", description}});
  }
  return all;
}

/// What kept the check from seeing the whole program.
json invocation(const Report& report) {
  json notifications = json::array();
  const auto notify = [&](std::string_view text) {
    notifications.push_back({{"level", "warning"}, {"message", message(text)}});
  };
  if (!report.checked) notify("the run had no --check");
  for (const Fault& fault : report.faults) notify(fault.message);
  if (const auto line = dropped_work_line(report)) notify(*line);
  return {{"executionSuccessful", report.checked}, {"toolExecutionNotifications", notifications}};
}

}  // namespace

std::string to_sarif(const Report& report) {
  std::set<std::string_view> names;
  for (const Finding& finding : report.findings) {
    for (const Site& site : sites_of(finding)) {
      for (const Frame& frame : site.frames) names.insert(file_name(frame.file));
    }
  }
  const SourceTree tree(names);
  std::string_view program = report.processes.empty() ? "" : report.processes.front().name.c_str();
  program = file_name(program.substr(0, program.find(' ')));
  json results = json::array();
  for (const Finding& finding : report.findings) {
    results.push_back(result(finding, tree, program.empty() ? "program" : program));
  }
  const json driver{
      {"name", "Softwarp"}, {"version", SOFTWARP_VERSION}, {"rules", rules(report.findings)}};
  const json run{{"tool", {{"driver", driver}}},
                 {"invocations", json::array({invocation(report)})},
                 {"results", results}};
  const json log{{"$schema", kSchema}, {"version", "2.1.0"}, {"runs", json::array({run})}};
  return log.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace softwarp::observe
