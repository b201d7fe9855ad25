#include "observe/report/reporter.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "machine/run.h"
#include "observe/report/collect.h"
#include "observe/report/output.h"
#include "support/descriptor.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

constexpr int kForever = -1;

/// Waits for a process that need not be a child.
void wait_for_exit(pid_t pid, int milliseconds) {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (process) {
    pollfd ended{process.get(), POLLIN, 0};
    while (poll(&ended, 1, milliseconds) < 0 && errno == EINTR) {
    }
    return;
  }
  // Before Linux 5.3, and in some sandboxes.
  constexpr int kPause = 50;
  for (int waited = 0; waited != milliseconds && kill(pid, 0) == 0;) {
    poll(nullptr, 0, kPause);
    if (milliseconds != kForever) waited = std::min(waited + kPause, milliseconds);
  }
}

/// Waits for it to die, so that the run's folder is gone by the time the program has exited.
void stop_watchdog(Counters& counters) {
  const pid_t watchdog = counters.watchdog().exchange(-1);
  if (watchdog > 0 && watchdog != getpid() && kill(watchdog, SIGKILL) == 0)
    wait_for_exit(watchdog, 1000);
}

}  // namespace

std::optional<Reporter> Reporter::inherited() {
  const char* text = env::kReporter.find();
  if (text == nullptr) return std::nullopt;
  char* rest = nullptr;
  const auto pid = static_cast<pid_t>(std::strtol(text, &rest, 10));
  if (pid <= 0 || *rest == '\0') return std::nullopt;
  return Reporter{pid, *rest == '+', rest + 1};
}

void Reporter::export_to_children() const {
  env::kReporter.set(fmt::format("{}{}{}", pid, supervises ? '+' : ':', path).c_str());
}

std::string Reporter::counters_path(const std::string& folder) const {
  return fmt::format("{}/counters1-{}", folder, pid);  // The 1 is the layout's version.
}

bool Reporter::writes_files() const { return !path.empty() || !env::kSarif.text().empty(); }

Reporter::Outcome Reporter::finish(Counters& counters, const std::string& folder,
                                   const Ending& ending) const {
  if (!counters.claim_report()) return {};
  bool written = true;
  bool clean = false;  // A run whose report cannot be collected has not passed.
  try {
    const Report report = collect(counters, folder, ending);
    const std::optional<std::string> dropped = dropped_work_line(report);
    std::vector<std::string> strict_reasons;
    if (env::kStrict.is_on()) strict_reasons = strict_failures(report);
    clean = !report.has_errors() && !dropped && strict_reasons.empty();
    std::optional<Error> failure;
    const auto save = [&](const std::string& file, std::string (*encode)(const Report&)) {
      try {
        if (!file.empty()) write_file(file, encode(report));
      } catch (const Error& error) {
        failure = error;
      }
    };
    // First, since standard error may be a closed pipe.
    save(path, to_json_text);
    save(std::string(env::kSarif.text()), to_sarif);
    const bool used = !report.processes.empty() || !report.refused_calls.empty();
    if (used && !env::kQuiet.is_on()) {
      for (const std::string& line : summarize(report)) print_message(line);
    } else if (dropped) {
      print_message(*dropped);
    } else if (report.checked && !env::kQuiet.is_on()) {
      print_message(findings_line(report));
    }
    if (!report.checked && !env::kSarif.text().empty()) {
      print_message("the SARIF log has no results, because the run had no --check");
    }
    for (const std::string& line : strict_reasons) print_message(line);
    if (failure) throw Error(*failure);
  } catch (const std::exception& error) {
    print_message(fmt::format("no report: {}", error.what()));
    written = !writes_files();
  }
  stop_watchdog(counters);
  return {written, clean};
}

void start_watchdog_process() {
  const auto reporter = Reporter::inherited();
  const char* folder = env::kRun.find();
  std::array<int, 2> ready{};
  if (!reporter || folder == nullptr) {
    throw Error(Status::InvalidValue, "'{}' is for Softwarp's own use", kWatchdogCommand);
  }
  const pid_t watchdog = pipe(ready.data()) == 0 ? fork() : -1;
  if (watchdog < 0) throw Error(Status::Unknown, "cannot start a process: {}", system_reason());
  if (watchdog != 0) {
    close(ready[1]);
    char none = 0;
    static_cast<void>(read(ready[0], &none, 1) == 0);
    return;
  }
  setsid();  // Out of reach of signals to the program's group.
  const machine::Run run(folder);
  Counters counters(reporter->counters_path(folder));
  counters.watchdog() = getpid();
  close(ready[1]);
  wait_for_exit(reporter->pid, kForever);
  reporter->finish(counters, folder, {"vanished"});
}

}  // namespace softwarp::observe
