#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>

#include "observe/report/format.h"
#include "observe/report/report.h"
#include "observe/report/trace_owner.h"
#include "observe/trace/json_string.h"

namespace softwarp::observe {
namespace {

constexpr size_t kMostNames = 4096;
constexpr size_t kCostliest = 10;

struct Cost {
  uint64_t count = 0;
  double microseconds = 0;
  double flops = 0;
};

using Costs = std::map<std::string, Cost, std::less<>>;

/// The text between `key` and the next `end`. A JSON parser would take longer than the run did. The
/// events have a fixed layout, and a key cannot occur inside a string, where quotes are escaped.
std::string_view field(std::string_view event, std::string_view key, std::string_view end) {
  const size_t start = event.find(key);
  if (start == std::string_view::npos) return {};
  event.remove_prefix(start + key.size());
  return event.substr(0, event.find(end));
}

double number(std::string_view text) {
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

Cost& cost_of(Costs& costs, std::string_view name) {
  const auto known = costs.find(name);
  if (known != costs.end()) return known->second;
  return costs[costs.size() < kMostNames ? std::string(name) : kOthers];
}

void add_table(std::vector<std::string>& lines, std::string_view title, const Costs& costs,
               size_t most) {
  if (costs.empty()) return;
  std::multimap<double, const Costs::value_type*, std::greater<>> ordered;
  for (const auto& entry : costs) ordered.emplace(entry.second.microseconds, &entry);
  lines.push_back(fmt::format("{:>12} {:>9} {:>12}  {}", "total ms", "count", "mean us", title));
  for (const auto& [microseconds, entry] : ordered) {
    if (most-- == 0) break;
    const auto& [name, cost] = *entry;
    lines.push_back(fmt::format("{:12.3f} {:9} {:12.1f}  {}", microseconds / 1e3, cost.count,
                                microseconds / static_cast<double>(cost.count),
                                trace::unescape_json(name)));
    if (cost.flops > 0 && microseconds > 0) {
      lines.back() += fmt::format(": {:.2f} GFLOP/s", cost.flops / microseconds / 1e3);
    }
  }
}

}  // namespace

std::vector<std::string> summarize_trace(const std::string& path) {
  Costs calls;
  Costs kernels;
  Costs gemms;
  uint64_t count = 0;
  std::ifstream file(path);
  for (std::string event; std::getline(file, event);) {
    const std::string_view category = field(event, R"(","cat":")", "\"");
    if (category.empty() || category == "copy" || category == "host" || category == "operator") {
      continue;
    }
    const bool is_kernel = category == "kernel" || category == "library";
    Costs& costs = category == "gemm" ? gemms : is_kernel ? kernels : calls;
    Cost& cost = cost_of(costs, field(event, R"({"name":")", R"(","cat":")"));
    ++cost.count;
    cost.microseconds += number(field(event, R"("dur":)", ","));
    if (&costs == &gemms) cost.flops += number(field(event, R"("flops":)", "}"));
    if (&costs == &calls) ++count;
  }
  std::vector<std::string> lines{fmt::format("traced {} to {}", pluralize(count, "call"), path)};
  add_table(lines, "costliest calls", calls, kCostliest);
  add_table(lines, "costliest kernels", kernels, kCostliest);
  add_table(lines, "GEMM shapes, m x n x k", gemms, gemms.size());
  return lines;
}

}  // namespace softwarp::observe
