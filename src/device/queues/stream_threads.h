#pragma once

#include <functional>

namespace softwarp::device {

/// Starts `task` at once, on a thread that has nothing else to do. A few idle threads are kept for
/// a short time, so the thread count follows the number of streams that are busy now. Throws
/// Error(OutOfMemory) if the host refuses another thread.
void run_on_stream_thread(std::function<void()> task);

}  // namespace softwarp::device
