#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "observe/report/counters.h"
#include "observe/report/report.h"
#include "support/environment.h"

namespace softwarp::observe {

/// The variables that give the report's path, in order of precedence.
inline constexpr std::array kPathVariables{env::kReport, env::kFakeGpuReport};

/// The process that writes the report when it exits: `softwarp run`, or else the first process to
/// load the libraries.
/// Its descendants inherit this through a variable, and add to its counters.
struct Reporter {
  pid_t pid = 0;
  bool supervises = false;  ///< Whether it is `softwarp run`.
  std::string path;         ///< Of the JSON. Absolute, or empty for none.

  [[nodiscard]] static std::optional<Reporter> inherited();
  void export_to_children() const;

  /// Where its counters are, once a process has used CUDA.
  [[nodiscard]] std::string counters_path(const std::string& folder) const;

  /// Whether a report or a SARIF log is asked for.
  [[nodiscard]] bool writes_files() const;

  struct Outcome {
    bool written = true;  ///< If not, a message has said why.
    bool clean = true;    ///< False for dropped work, and for what --check or --strict finds.
  };

  /// Prints the summary and writes the files, unless another process has. The caller is a member of
  /// the run in `folder`.
  Outcome finish(Counters& counters, const std::string& folder, const Ending& ending) const;
};

/// The subcommand of `softwarp` that calls start_watchdog_process().
inline constexpr const char* kWatchdogCommand = "watchdog";

/// Forks a detached watchdog. It keeps the run's folder alive, and writes the inherited Reporter's
/// report if that process dies without having done so. Throws Error.
void start_watchdog_process();

}  // namespace softwarp::observe
