#pragma once

#include <cstdint>
#include <functional>

// Parallel loops on the engine's workers.
namespace softwarp::hostmath {

/// How many of the engine's threads host math uses: at most 64, which OpenBLAS has buffers for.
int worker_count();

/// How many threads are worth starting for a job of `work` multiply-adds.
int threads_for(double work);

/// Calls `task(i)` for each i in [0, count), on this thread and on whichever workers are idle.
/// Returns when all have finished. Rethrows the first exception that a task threw.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task,
                  int threads = worker_count());

}  // namespace softwarp::hostmath
