#pragma once

#include <string_view>

#include "api/entry/guard.h"
#include "support/error.h"

namespace softwarp::api::entry {

/// Whether refusing this call drops a kernel or a computation, or a step without which the program
/// cannot ask for one. Queries, hints and logs do not.
[[nodiscard]] bool drops_work(Family family, std::string_view function, const Error& refusal);

/// Like fail(), for a call that only asked whether something is supported, and so drops no work.
int fail_query(Family family, const char* function);

}  // namespace softwarp::api::entry
