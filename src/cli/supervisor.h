#pragma once

#include <span>

#include "observe/report/report.h"

namespace softwarp::cli {

/// Runs `command` as a child that behaves as if it were this process: it has the terminal and the
/// process group, gets each signal once, and dies if this process does. When it stops, so does this
/// process. Signals stay blocked afterwards. `command` is followed by a null pointer.
[[nodiscard]] observe::Ending supervise(std::span<char*> command);

/// Returns the child's exit status, or 1 in place of 0 unless `succeeded`. If a signal ended the
/// child, it ends this process too, but dumps no second core.
[[nodiscard]] int exit_like_child(const observe::Ending& ending, bool succeeded);

}  // namespace softwarp::cli
