#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::engine::jit {

struct ProcessSettings {
  std::chrono::seconds time_limit;
  std::vector<std::string> arguments{};
  /// Asks for the program's standard error in place of its output, whatever its exit status.
  bool wants_log = false;
};

/// Gives `input` to a helper program and returns its output. Unless it exits with 0, throws an
/// Error that says how it ended. The calling thread must block every signal.
///
/// The process is hidden from the host program: it raises no SIGCHLD, wait() does not find it, and
/// the terminal's signals do not reach it. It has no environment and none of the host's
/// descriptors. It ends when the host does.
std::string run_hidden(const std::string& program, std::string_view input,
                       const ProcessSettings& settings);

}  // namespace softwarp::engine::jit
