// The report as JSON, both ways.
#define JSON_DIAGNOSTICS 1  // Errors name the key.

#include <fcntl.h>

#include <array>
#include <nlohmann/json.hpp>

#include "observe/report/report.h"
#include "support/descriptor.h"
#include "support/error.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& value, const std::optional<T>& from) {
    value = from ? json(*from) : json(nullptr);
  }
  static void from_json(const json& value, std::optional<T>& to) {
    if (!value.is_null()) to = value.get<T>();
  }
};

namespace softwarp::observe {

// A key that is added within a version must be optional for the reader.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ending, state, status, signal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Count, name, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Traffic, count, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FailedRequest, function, bytes, used, count, recovered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gemm, type, m, n, k, batch, count, flops)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Collective, name, rank, ranks, count, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Refusal, function, name, message, count, dropped, allowed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fault, device, code, message, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceReport, index, name, uuid, total_memory, used_memory_peak,
                                   used_memory_current, allocations, frees, failed_requests, copies,
                                   kernel_launches, kernels, library_launches, gemm_flops, gemms,
                                   collectives, memory_over_time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DryRun, verdict, reason, read_backs, warnings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, severity, message, kernel, source, block, thread,
                                   allocation, allocated_at, launched_at, other, missing, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, seconds, ending, processes, dry, devices, library_calls,
                                   bridged_operators, refused_calls, faults, notes, findings,
                                   checked, suppressed)

namespace {

using nlohmann::json;

constexpr const char* kFormat = "softwarp-report";
constexpr int kVersion = 1;
constexpr size_t kLargestFile = 32 << 20;
constexpr int kDeepestNesting = 16;

std::string read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> buffer{};
  while (text.size() <= kLargestFile) {
    const ssize_t count = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
    if (count < 0) throw Error(Status::FileNotFound, "cannot read {}: {}", path, system_reason());
    if (count == 0) return text;
    text.append(buffer.data(), count);
  }
  throw Error(Status::InvalidValue, "{} is larger than 32 MiB, the limit for a report", path);
}

bool nests_too_deeply(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kDeepestNesting; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '[' || c == '{')) ++depth;
    if (!quoted && (c == ']' || c == '}')) --depth;
  }
  return depth > kDeepestNesting;
}

/// Supplies the keys that the earliest reports of version 1 lack.
void add_later_keys(json& report) {
  for (json& device : report.at("devices")) {
    device.emplace("collectives", json::array());
    device.emplace("library_launches", 0);
  }
  for (json& refusal : report.at("refused_calls")) {
    refusal.emplace("name", refusal.at("function"));
    refusal.emplace("dropped", false);
    refusal.emplace("allowed", false);
  }
  report.emplace("findings", json::array());
  for (json& finding : report.at("findings")) {
    for (const char* key : {"launched_at", "other", "missing"}) finding.emplace(key, "");
  }
  report.emplace("checked", !report.at("findings").empty());
  report.emplace("suppressed", json::array());
  report.emplace("faults", json::array());
}

}  // namespace

std::string to_json_text(const Report& report) {
  json value = report;
  value["format"] = kFormat;
  value["version"] = kVersion;
  value["softwarp"] = SOFTWARP_VERSION;
  // Names and command lines need not be UTF-8.
  return value.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

Report read_report(const std::string& path) {
  const std::string text = read_file(path);
  const auto wrong = [&](std::string_view reason) {
    return Error(Status::InvalidValue, "{} is not a Softwarp report: {}", path, reason);
  };
  if (nests_too_deeply(text)) throw wrong("it nests more than 16 levels deep");
  try {
    json value = json::parse(text);
    if (!value.contains("format") || value.at("format") != kFormat) {
      throw wrong(R"(it lacks "format": "softwarp-report")");
    }
    if (const int64_t version = value.at("version"); version != kVersion) {
      throw Error(Status::NotSupported,
                  "{} is a report of version {}, and this Softwarp reads version {}; use the "
                  "release that wrote it, or a later one",
                  path, version, kVersion);
    }
    add_later_keys(value);
    return value.get<Report>();
  } catch (const json::exception& error) {
    const std::string_view reason = error.what();  // After the "[json.exception.NAME] ".
    throw wrong(reason.substr(reason.find(' ') + 1, 200));
  }
}

}  // namespace softwarp::observe
