#pragma once

#include <sys/types.h>

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::engine::jit {

/// One run of a helper program, hidden from the host program.
///
/// It raises no SIGCHLD, wait() does not find it, and the terminal's signals do not reach it. It
/// has no environment and none of the host's descriptors. It ends when the host does.
class HiddenProcess {
 public:
  struct Settings {
    std::chrono::seconds time_limit;
    std::vector<std::string> arguments{};
    /// Makes run() return the program's standard error, whatever its exit status.
    bool wants_log = false;
  };

  /// Gives `input` to the program and returns its output. Unless it exits with 0, throws an Error
  /// that says how it ended. The calling thread must block every signal.
  std::string run(const std::string& program, std::string_view input, const Settings& settings);

  /// From any thread: makes run() fail soon, even if it has yet to be called.
  void cancel();

 private:
  std::mutex mutex_;
  pid_t supervisor_ = 0;
  bool cancelled_ = false;
};

}  // namespace softwarp::engine::jit
