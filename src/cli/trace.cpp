#include <cstdlib>

#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/supervisor.h"
#include "observe/report/trace_owner.h"
#include "support/environment.h"
#include "support/error.h"

namespace softwarp::cli {

int trace(const Options& options) {
  if (options.command.empty()) {
    throw Error(Status::InvalidValue, "trace needs a command, as in: softwarp trace ./app");
  }
  Variables settings = options.settings;
  const auto given = settings.extract(env::kTrace.name);
  const std::string path = given ? given.mapped() : observe::check_trace_path("trace.json");
  settings.merge(pass_through_environment());
  settings[env::kPassThroughTrace.name] = path;
  env::kTrace.unset();
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);

  const bool begun = observe::begin_trace(path);
  const observe::Ending ending = supervise(options.command);
  return exit_like_child(ending, !begun || observe::end_trace(path));
}

}  // namespace softwarp::cli
