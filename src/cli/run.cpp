#include <unistd.h>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/supervisor.h"
#include "machine/run.h"
#include "observe/report/reporter.h"
#include "observe/report/trace_owner.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"
#include "support/shuffle.h"

namespace softwarp::cli {
namespace {

/// False if the report could not be written, or has something that fails the run.
bool report(const observe::Reporter& reporter, const machine::Run& run,
            const observe::Ending& ending) {
  const std::string path = reporter.counters_path(run.folder());
  const bool wanted = reporter.writes_files() || env::kStrict.is_on() || env::kCheck.is_on();
  if (!wanted && access(path.c_str(), F_OK) != 0) return true;
  try {
    observe::Counters counters(path);
    const auto [written, clean] = reporter.finish(counters, run.folder(), ending);
    return written && clean;
  } catch (const Error& error) {
    print_message(error.message());
    return false;
  }
}

}  // namespace

int run(const Options& options) {
  if (options.command.empty()) {
    throw Error(Status::InvalidValue, "run needs a command, as in: softwarp run ./app");
  }
  const auto path = options.settings.find(env::kReport.name);
  const observe::Reporter reporter{getpid(), true,
                                   path == options.settings.end() ? "" : path->second};
  for (const env::Variable& variable : observe::kPathVariables) {
    // A process that saw a different path would write a report of its own.
    if (variable.find() != nullptr) variable.set(reporter.path.c_str());
  }
  for (const auto& [name, value] : run_environment(options.settings)) {
    setenv(name.c_str(), value.c_str(), 1);
  }
  env::kTestJournal.unset();  // A test that starts a run of its own judges that by its status.
  env::validate_run_modes();
  if (const auto seed = env::kShuffle.get()) announce_shuffle(*seed);
  machine::Run run(machine::new_run_folder());  // After setenv: it records the SPEC.
  env::kRun.set(run.folder().c_str());
  reporter.export_to_children();
  const auto trace = options.settings.find(env::kTrace.name);
  const bool traces = trace != options.settings.end() && observe::begin_trace(trace->second);

  const observe::Ending ending = supervise(options.command);
  bool reported = report(reporter, run, ending);
  if (traces && !observe::end_trace(trace->second)) reported = false;
  run.leave();
  return exit_like_child(ending, reported);
}

}  // namespace softwarp::cli
