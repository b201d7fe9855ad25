#pragma once

#include <cstdint>
#include <functional>

namespace softwarp::hostmath {

/// How many threads `share_out` can use: one for each core that the process may run on, up to 64.
int worker_count();

/// Calls `task` with every number below `count`, on this thread and on whichever workers are idle.
/// Returns when all have finished, and throws what the first to fail threw.
void share_out(int64_t count, const std::function<void(int64_t)>& task);

}  // namespace softwarp::hostmath
