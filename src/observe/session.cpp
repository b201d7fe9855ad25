#include "observe/session.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <vector>

#include "device/contexts/process.h"
#include "machine/run.h"
#include "observe/queued_work.h"
#include "observe/recorder.h"
#include "observe/report/collect.h"
#include "observe/report/output.h"
#include "observe/report/reporter.h"
#include "observe/test_journal.h"
#include "support/environment.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

/// Where FakeGPU's users look for it.
constexpr const char* kPreloadedReport = "fake_gpu_report.json";

struct Session {
  Reporter reporter;
  bool preloaded = false;
  std::string command;
  std::string folder;  ///< The run's, for a program that clears its environment.
  std::optional<int> exit_status;
  Suppressions suppressions;
};

Session& session() { return device::global<Session>(); }

/// The path in a variable, or nothing. It is made absolute there too, since the program may change
/// its directory.
std::string absolute_path(const env::Variable& variable) {
  const std::string_view value = variable.text();
  if (value.empty()) return {};
  const std::string path = std::filesystem::absolute(value);
  if (path != value) variable.set(path.c_str());
  return path;
}

/// The report's path as a variable gives it, or nothing.
std::string requested_path() {
  for (const env::Variable& variable : kPathVariables) {
    if (!variable.text().empty()) return absolute_path(variable);
  }
  return {};
}

void read_suppressions() {
  try {
    const std::string path = absolute_path(env::kSuppress);
    if (!path.empty()) session().suppressions = Suppressions(path);
  } catch (const Error& error) {
    print_message(fmt::format("{}: {}", env::kSuppress.name, error.message()));
    if (session().preloaded) _exit(2);
  }
}

/// A process reports for itself if nobody else will, or if it was given a path of its own.
void choose_reporter() {
  Reporter& reporter = session().reporter;
  const std::string path = requested_path();
  reporter = Reporter::inherited().value_or(reporter);
  const bool present =
      reporter.pid != 0 && (reporter.supervises || kill(reporter.pid, 0) == 0 || errno != ESRCH);
  if (present && (path.empty() || path == reporter.path)) return;

  reporter = {getpid(), false, path};
  if (path.empty() && session().preloaded) {
    std::error_code no_directory;
    reporter.path = std::filesystem::absolute(kPreloadedReport, no_directory);
  }
  reporter.export_to_children();
  if (!path.empty()) check_writable(path);
  if (const std::string sarif = absolute_path(env::kSarif); !sarif.empty()) check_writable(sarif);
}

void spawn_watchdog() {
  const std::string& command = session().command;
  std::vector<char*> environment;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("SOFTWARP_")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);
  std::string subcommand = kWatchdogCommand;
  const std::array<char*, 3> arguments{const_cast<char*>(command.c_str()), subcommand.data()};

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  pid_t starter = 0;
  const int cause =
      posix_spawn(&starter, command.c_str(), &files, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (cause != 0) {
    print_message(fmt::format("there will be no report after a crash: cannot run {}: {}", command,
                              std::generic_category().message(cause)));
    return;
  }
  while (waitpid(starter, nullptr, 0) < 0 && errno == EINTR) {
  }
}

Counters* open_counters() {
  const Reporter& reporter = session().reporter;
  try {
    choose_reporter();  // The program may have set a variable since it started.
  } catch (const Error& error) {
    print_message(error.message());
  }
  session().folder = machine::Run::current().folder();
  auto counters = std::make_unique<Counters>(reporter.counters_path(session().folder));
  on_exit([](int status, void* /*unused*/) { session().exit_status = status & 0xff; }, nullptr);
  // With no file to write, a watchdog is needed only to keep the folder for an absent reporter.
  const bool member = reporter.supervises || reporter.pid == getpid();
  pid_t none = 0;
  if ((reporter.writes_files() || !member) &&
      counters->watchdog().compare_exchange_strong(none, -1)) {
    spawn_watchdog();
  }
  return counters.release();
}

// After the program's own destructors, and before the process leaves the run.
[[gnu::destructor(102)]] void leave_session() {
  const Session& ours = session();
  if (ours.reporter.pid != getpid()) return;
  try {
    const std::string path = ours.reporter.counters_path(ours.folder);
    if (access(path.c_str(), F_OK) != 0) return;
    const machine::Run run(ours.folder);
    Counters counters(path);
    const auto outcome = ours.reporter.finish(counters, ours.folder, {"exited", ours.exit_status});
    unlink(path.c_str());
    if (outcome.clean || ours.exit_status != 0) return;
    // It runs once the remaining destructors have.
    const auto fail = [](int /*status*/, void* /*unused*/) {
      std::fflush(nullptr);
      _exit(1);
    };
    on_exit(fail, nullptr);
  } catch (const std::exception& error) {
    print_message(error.what());
  }
}

}  // namespace

void enter_session(bool preloaded, std::string command) {
  session().preloaded = preloaded;
  session().command = std::move(command);
  if (const char* folder = env::kRun.find()) session().folder = folder;
  test_journal::set_folder(env::kTestJournal.text());
  watch_queued_work();
  start_recording();
  read_suppressions();
  choose_reporter();
}

const Suppressions& session_suppressions() { return session().suppressions; }

Counters* session_counters() {
  static Counters* const counters = []() -> Counters* {
    try {
      return open_counters();
    } catch (const std::exception& error) {
      print_message(fmt::format("this process is not in the report: {}", error.what()));
      return nullptr;
    }
  }();
  return counters;
}

void write_report_now(const char* path) {
  Counters* counters = session_counters();
  require(counters != nullptr, Status::NotInitialized,
          "cannot write a report: this process could not open the run's counters");
  const std::string target = path != nullptr ? path : session().reporter.path;
  if (target.empty()) {
    throw Error(Status::InvalidValue,
                "the report has no path; pass one, or run with --report FILE");
  }
  write_file(target, to_json_text(collect(*counters, session().folder, {})));
}

}  // namespace softwarp::observe
