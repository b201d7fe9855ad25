#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

// What a run did. Members are named after the JSON keys of docs/reference/report.md.
namespace softwarp::observe {

/// The name of the entry that sums all entries past a list's limit.
inline constexpr const char* kOthers = "(others)";

struct Ending {
  std::string state = "running";  ///< Or "exited", "killed" or "vanished".
  std::optional<int> status = std::nullopt;
  std::optional<int> signal = std::nullopt;
};

struct Count {
  std::string name;
  uint64_t count = 0;
};

struct Traffic {
  uint64_t count = 0;
  uint64_t bytes = 0;
};

struct FailedRequest {
  std::string function;
  uint64_t bytes = 0;
  uint64_t used = 0;
  uint64_t count = 0;
  uint64_t recovered = 0;
};

struct Gemm {
  std::string type;
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  uint64_t batch = 0;
  uint64_t count = 0;
  double flops = 0;
};

struct Collective {
  std::string name;
  uint64_t rank = 0;
  uint64_t ranks = 0;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

struct Refusal {
  std::string function;
  std::string name;  ///< Of the kernel or the file, or else the function's.
  std::string message;
  uint64_t count = 0;
  bool dropped = false;
  bool allowed = false;
};

struct Fault {
  uint64_t device = 0;
  uint64_t code = 0;
  std::string message;
  uint64_t count = 0;
};

/// Seconds since the start; the most bytes in use until the next point; those in use just before
/// it.
using MemoryPoint = std::tuple<double, uint64_t, uint64_t>;

struct DeviceReport {
  uint32_t index = 0;
  std::string name;
  std::string uuid;
  uint64_t total_memory = 0;
  uint64_t used_memory_peak = 0;
  uint64_t used_memory_current = 0;
  std::map<std::string, Traffic> allocations;
  std::map<std::string, Traffic> frees;
  std::vector<FailedRequest> failed_requests;
  std::map<std::string, Traffic> copies;
  uint64_t kernel_launches = 0;
  std::vector<Count> kernels;
  uint64_t library_launches = 0;
  double gemm_flops = 0;
  std::vector<Gemm> gemms;
  std::vector<Collective> collectives;
  std::vector<MemoryPoint> memory_over_time;

  [[nodiscard]] bool used() const {
    return used_memory_peak != 0 || !allocations.empty() || !failed_requests.empty() ||
           !copies.empty() || kernel_launches != 0;
  }
};

struct DryRun {
  std::string verdict;  ///< "fits", "does not fit" or "unknown".
  std::string reason;
  uint64_t read_backs = 0;
  std::vector<std::string> warnings;
};

/// Something that --check has found. A text is empty if it is unknown or does not apply.
struct Finding {
  std::string kind;
  std::string severity = "error";  ///< Or "warning".
  std::string message{};
  std::string kernel{};  ///< Without a block, it names a library call, a copy or an operator.
  std::string source{};
  std::string block{};
  std::string thread{};
  std::string allocation{};
  std::string allocated_at{};
  std::string launched_at{};  ///< The host or Python line that queued the work.
  std::string other{};        ///< The other side of a race.
  std::string missing{};      ///< The synchronisation that would order the two sides.
  uint64_t count = 0;
};

/// Its lines for a terminal.
[[nodiscard]] std::vector<std::string> describe(const Finding& finding);

struct Report {
  double seconds = 0;
  Ending ending;
  std::vector<Count> processes;
  std::optional<DryRun> dry;
  std::vector<DeviceReport> devices;
  std::vector<Count> library_calls;
  std::vector<Count> bridged_operators;
  std::vector<Refusal> refused_calls;
  std::vector<Fault> faults;
  std::vector<std::string> notes;
  std::vector<Finding> findings;  ///< Errors first.
  bool checked = false;
  std::vector<Count> suppressed;  ///< For each suppressed finding, the suppression that matched.

  [[nodiscard]] bool has_errors() const {
    return !findings.empty() && findings.front().severity == "error";
  }
};

[[nodiscard]] std::string to_json_text(const Report& report);

/// Throws Error, naming the file and the place, for anything but a report of a known version.
[[nodiscard]] Report read_report(const std::string& path);

/// A few lines for a terminal, without their ends.
[[nodiscard]] std::vector<std::string> summarize(const Report& report);

/// The line of the summary on dropped work that --allow has not accepted, if there is any.
[[nodiscard]] std::optional<std::string> dropped_work_line(const Report& report);

/// The line of the summary on what --check has found.
[[nodiscard]] std::string findings_line(const Report& report);

/// A line for each further reason for which --strict fails the run.
[[nodiscard]] std::vector<std::string> strict_failures(const Report& report);

/// One page that needs no other file.
[[nodiscard]] std::string to_html(const Report& report);

/// The findings as a SARIF log. Source files are looked for around the working directory.
[[nodiscard]] std::string to_sarif(const Report& report);

}  // namespace softwarp::observe
