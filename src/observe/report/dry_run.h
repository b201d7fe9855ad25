#pragma once

#include "observe/report/report.h"

namespace softwarp::observe {

/// Answers "will it fit?" from the rest of a dry run's report.
[[nodiscard]] DryRun assess_dry_run(const Report& report, uint64_t read_backs);

}  // namespace softwarp::observe
