#pragma once

#include <cstdint>
#include <functional>

namespace softwarp::engine {

/// How many threads may run one kernel: SOFTWARP_THREADS, or the cores that this process may use,
/// by its affinity and its CPU quota.
uint32_t worker_count();

/// Calls `work` on this thread and on up to `helpers` idle workers, and returns when all have come
/// back. The caller always takes part, so a kernel runs even while others hold every worker.
/// `work` must not throw.
void share_work(uint32_t helpers, const std::function<void()>& work);

}  // namespace softwarp::engine
