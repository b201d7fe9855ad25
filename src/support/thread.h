#pragma once

#include <functional>

namespace softwarp {

/// Runs `body` on a detached thread that blocks every signal: the program's signals are for the
/// program's threads. `name` has at most 15 characters. False if the system has no thread to give.
[[nodiscard]] bool start_thread(const char* name, std::function<void()> body);

}  // namespace softwarp
