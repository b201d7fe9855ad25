#pragma once

#include <chrono>

namespace softwarp::observe {

/// Starts to note which contexts are given work. Before any API call.
void watch_queued_work();

/// Waits for the work that any context has queued so far, and returns whether it has finished. It
/// is no CUDA call: it neither reports an error nor orders anything for --check.
[[nodiscard]] bool wait_for_queued_work(std::chrono::duration<double> timeout);

}  // namespace softwarp::observe
