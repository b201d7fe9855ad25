#pragma once

#include <string>

#include "observe/report/counters.h"
#include "observe/report/suppressions.h"

// This process's part in the report.
namespace softwarp::observe {

/// For the core library's constructor: starts recording, and makes this process the Reporter if
/// there is none. `preloaded` means through LD_PRELOAD, which asks for a report by itself.
/// `command` is the path of `softwarp`. Throws Error if a report is asked for that cannot be
/// written.
void enter_session(bool preloaded, std::string command);

/// Opens them on first use. Null, after one message, if that fails.
[[nodiscard]] Counters* session_counters();

[[nodiscard]] const Suppressions& session_suppressions();

/// Writes the report as it stands, to `path` or else to the run's own file. Throws Error.
void write_report_now(const char* path);

}  // namespace softwarp::observe
